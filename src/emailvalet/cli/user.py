"""`emailvalet user ...`"""

import time
from typing import Annotated, Any

import typer

from emailvalet.cli.options import Data, Json, Name, changing, group, opened, show, show_all
from emailvalet.failure import Failure

commands = group("Add, change, move and erase users.")


@commands.command()
def add(
    name: Name,
    address: Annotated[list[str], typer.Option(help="An address of theirs. It may repeat.")],
    webhook: Annotated[str | None, typer.Option(metavar="URL", help="Where pages go.")] = None,
    full_name: Annotated[str, typer.Option(help="Shown on their answers.")] = "",
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Like Europe/Madrid.")] = "UTC",
    rows: Annotated[int, typer.Option(help="Of the device's screen.")] = 8,
    columns: Annotated[int, typer.Option(help="Of the device's screen.")] = 30,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Add a user, and print their token and their device's secret. Neither is shown again."""
    from emailvalet.runtime import accounts, devices
    from emailvalet.schemas.devices import NewDevice
    from emailvalet.schemas.profile import Profile

    given = {"addresses": address, "full_name": full_name, "timezone": timezone}
    profile = Profile.model_validate(given)
    new = NewDevice(
        kind="webhook" if webhook else "console", target=webhook or "", rows=rows, columns=columns
    )
    with opened(data, create=True) as store, store.transaction() as tx:
        account, token = accounts.add(tx, name, profile)
        device = devices.add(tx, account.id, new, trusted=True)
    secret = device.secrets(store.vault).secret
    show({"user": name, "token": token, "device": device.id, "device_secret": secret}, as_json)


@commands.command("list")
def list_users(data: Data = None, as_json: Json = False) -> None:
    """List the users."""
    from emailvalet.runtime.tables import users

    with opened(data) as store, store.transaction(writes=False) as tx:
        rows = tx.execute(users.select().order_by(users.c.name)).all()
    listed = [
        {"user": row.name, "mode": row.profile["mode"], "addresses": row.profile["addresses"]}
        for row in rows
    ]
    show_all("users", listed, as_json)


@commands.command("set")
def set_settings(
    name: Name,
    changes: Annotated[list[str] | None, typer.Argument(metavar="[SETTING=VALUE]...")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Change a user's settings, and show them.

    For example: mode=auto pages_per_day=5 quiet_hours=22:00,07:00 vip=example.org
    A list has commas, and an empty value restores the default.
    """
    from emailvalet.runtime import accounts

    with changing(data, name) as (tx, account):
        profile = accounts.change(tx, account.id, dict(map(_setting, changes or ())))
    show(profile.model_dump(mode="json"), as_json)


def _setting(change: str) -> tuple[str, Any]:
    from emailvalet.schemas.profile import Profile

    name, equals, value = change.partition("=")
    name = name.replace("-", "_")
    if not equals or not (field := Profile.model_fields.get(name)):
        raise Failure(f"write SETTING=VALUE, with one of: {', '.join(Profile.model_fields)}")
    if not value and not field.is_required():
        return name, field.default
    is_list = "tuple[" in str(field.annotation)
    return name, [item.strip() for item in value.split(",")] if is_list else value


@commands.command()
def token(name: Name, data: Data = None, as_json: Json = False) -> None:
    """Give a user a new token. The old one stops working within a second."""
    from emailvalet.runtime import accounts

    with changing(data, name) as (tx, account):
        fresh = accounts.rotate_token(tx, account.id)
    show({"user": name, "token": fresh}, as_json)


@commands.command()
def erase(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask.")] = False,
    data: Data = None,
) -> None:
    """Delete a user with their mail, model, filters, devices and accounts."""
    from emailvalet.runtime import accounts, archive

    with opened(data) as store:
        with store.transaction(writes=False) as tx:
            account = accounts.named(tx, name)
        if not yes:
            typer.confirm(f"Erase {name} for good?", abort=True)
        # The second time is for mail that a server took while it still knew the token.
        for pause in (0, 2 * accounts.TOKEN_CACHE_SECONDS):
            time.sleep(pause)
            with store.transaction() as tx:
                archive.erase_user(tx, account.id)
        if not store.database.scrub():
            raise Failure(f"erased {name}, but the files were too busy or too full to be cleaned")
    print(f"Erased {name}.")
