"""`emailvalet device ...`"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from emailvalet.cli.options import Data, Json, Name, changing, group, opened, show, show_all
from emailvalet.failure import Failure

if TYPE_CHECKING:
    from emailvalet.runtime.devices import Device
    from emailvalet.runtime.store import Transaction

commands = group("Add, test and remove a user's devices.")


@commands.command()
def add(
    name: Name,
    kind: Annotated[str, typer.Argument(help="ntfy, sms, email, webhook or apprise")],
    target: Annotated[
        str, typer.Argument(help="Its URL, number or address. For ntfy, a server if not ntfy.sh.")
    ] = "",
    token: Annotated[
        str | None, typer.Option(envvar="EMAILVALET_NTFY_TOKEN", help="For an ntfy server.")
    ] = None,
    rows: int = 8,
    columns: int = 30,
    daily_cap: Annotated[int | None, typer.Option(help="The most pages a day.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Add a device. Pages go to the first, and to the next when one keeps failing."""
    from emailvalet.runtime import devices
    from emailvalet.runtime.settings import Settings
    from emailvalet.schemas.devices import NewDevice
    from emailvalet.services.pager_gateway.setup import introduce, lacking

    screen = {"rows": rows, "columns": columns, "daily_cap": daily_cap}
    new = NewDevice.model_validate(
        {"kind": kind.lower(), "target": target, "token": token} | screen
    )
    with changing(data, name) as (tx, account):
        added = introduce(devices.add(tx, account.id, new, trusted=True), tx.vault)
    hidden = None if as_json or new.kind == "webhook" else {"secret"}
    show(added.model_dump(exclude_none=True, exclude=hidden), as_json)
    if lack := lacking(new.kind, Settings.load()):
        print(f"To use it, the server needs {lack}.", file=sys.stderr)


@commands.command("list")
def list_devices(name: Name, data: Data = None, as_json: Json = False) -> None:
    """List a user's devices, in the order in which they are tried."""
    from emailvalet.runtime import devices
    from emailvalet.schemas.devices import DeviceInfo

    with changing(data, name) as (tx, account):
        found = devices.of_user(tx, account.id)
    show_all("devices", [DeviceInfo(**one._asdict()).model_dump() for one in found], as_json)


@commands.command()
def test(
    name: Name,
    device: Annotated[str | None, typer.Argument(help="Without it, all are tested.")] = None,
    data: Data = None,
) -> None:
    """Send a test page. A device that was switched off is on again if it arrives."""
    import asyncio

    from emailvalet.runtime import accounts, devices
    from emailvalet.runtime.settings import Settings
    from emailvalet.services.pager_gateway.channels.base import Line, Undelivered, sessions
    from emailvalet.services.pager_gateway.setup import send_test_page

    async def send(one: "Device") -> None:
        async with sessions() as http:
            await send_test_page(await Line.to(one, store, Settings.load(), http))

    with opened(data) as store:
        with store.transaction(writes=False) as tx:
            account = accounts.named(tx, name)
            chosen = [_own(tx, account.id, device)] if device else devices.of_user(tx, account.id)
        if not (chosen := [one for one in chosen if one.kind != "console"]):
            raise Failure("there is no device to test: add one with `emailvalet device add`")
        failures = []
        for one in chosen:
            try:
                asyncio.run(send(one))
            except Undelivered as failure:
                failures.append(f"the test page to {one.kind} {one.id} failed: {failure}")
                continue
            with store.transaction() as tx:
                devices.switch(tx, one.id, enabled=True)
            print(f"Sent a test page to {one.kind} {one.id}.")
    if failures:
        raise Failure("; ".join(failures))


@commands.command()
def remove(name: Name, device: str, data: Data = None) -> None:
    """Remove a device. Its waiting pages go to the next."""
    from emailvalet.runtime import devices

    with changing(data, name) as (tx, account):
        devices.remove(tx, _own(tx, account.id, device).id)


def _own(tx: "Transaction", user: str, device: str) -> "Device":
    from emailvalet.runtime import devices

    if found := devices.owned(tx, user, device):
        return found
    raise Failure("this user has no such device: `emailvalet device list` shows the ids")
