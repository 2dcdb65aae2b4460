"""A user's devices. They are settings, so both the gateway and ingest read them."""

import base64
import hmac
import secrets
import time
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sql
from pydantic import BaseModel

from emailvalet.failure import Failure
from emailvalet.runtime.among import among
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.tables import devices
from emailvalet.runtime.vault import Vault
from emailvalet.schemas.devices import DeviceKind, NewDevice

MAX_DEVICES = 10
# Where a page costs money or counts against a quota, a mail storm must not run it up.
DAILY_CAPS: dict[DeviceKind, int] = {"sms": 50, "ntfy": 150, "email": 200, "apprise": 200}
# The Message-ID of every page by mail starts so, and the address of its replies holds the tag.
PAGE_MARK = "emailvalet-page."
REPLY_TAG = "+valet-"

_OF_USERS = sql.select(devices).where(among(devices.c.user, "users")).order_by(devices.c.created)
_BY_ID = sql.select(devices).where(among(devices.c.id, "ids"))


class Secrets(BaseModel):
    target: str
    """Where pages go. A webhook's URL or an ntfy topic is as good as a password."""
    secret: str
    token: str | None = None

    def tag(self, *facts: str) -> str:
        """Text that only someone who has the secret could make, and only for these facts."""
        return hmac.new(self.secret.encode(), "\n".join(facts).encode(), "sha256").hexdigest()[:24]


class Device(NamedTuple):
    id: str
    user: str
    kind: DeviceKind
    address: str
    """The number or address that its replies come from, or else the host that pages go to."""
    rows: int
    columns: int
    daily_cap: int | None
    trusted: bool
    """The operator added it, so it may be on a private network."""
    enabled: bool
    created: float
    sealed: bytes

    def secrets(self, vault: Vault) -> Secrets:
        return Secrets.model_validate_json(vault.unseal(self.sealed))


def add(tx: Transaction, user: str, new: NewDevice, trusted: bool) -> Device:
    """A user's devices are tried in the order in which they were added."""
    if new.kind != "console" and len(of_user(tx, user)) >= MAX_DEVICES:
        raise Failure(f"a user may have {MAX_DEVICES} devices: remove one first")
    check_number(tx, new.kind, new.address)
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    hidden = Secrets(target=new.target, secret=secret, token=new.token)
    device = Device(
        id=secrets.token_hex(6),
        user=user,
        kind=new.kind,
        address=new.address,
        rows=new.rows,
        columns=new.columns,
        daily_cap=new.daily_cap or DAILY_CAPS.get(new.kind),
        trusted=trusted,
        enabled=True,
        created=time.time(),
        sealed=tx.vault.seal(hidden.model_dump_json().encode()),
    )
    tx.add(devices, **device._asdict())
    return device


def check_number(tx: Transaction, kind: DeviceKind, address: str) -> None:
    if kind == "sms" and with_number(tx, address):
        raise Failure("that number is already in use: its replies can go to only one user")


def of_users(tx: Transaction, users: Collection[str]) -> dict[str, list[Device]]:
    found: dict[str, list[Device]] = {user: [] for user in users}
    for device in map(Device._make, tx.execute(_OF_USERS, {"users": list(users)})):
        found[device.user].append(device)
    return found


def of_user(tx: Transaction, user: str) -> list[Device]:
    return of_users(tx, [user])[user]


def load(tx: Transaction, ids: Collection[str]) -> dict[str, Device]:
    return {row.id: Device._make(row) for row in tx.execute(_BY_ID, {"ids": list(ids)})}


def get(tx: Transaction, device: str) -> Device | None:
    return load(tx, [device]).get(device) if device.isalnum() else None


def owned(tx: Transaction, user: str, device: str) -> Device | None:
    return next((one for one in of_user(tx, user) if one.id == device), None)


def with_number(tx: Transaction, number: str) -> Device | None:
    phones = sql.select(devices).where(devices.c.kind == "sms", devices.c.address == number)
    row = tx.execute(phones).first()
    return Device(*row) if row else None


def console(tx: Transaction, user: str, own: list[Device] | None = None) -> Device:
    """The device that nothing is pushed to: its pages are fetched. Every user can have one."""
    found = (device for device in own or of_user(tx, user) if device.kind == "console")
    return next(found, None) or add(tx, user, NewDevice(kind="console"), trusted=False)


def switch(tx: Transaction, device: str, enabled: bool) -> None:
    tx.execute(devices.update().where(devices.c.id == device).values(enabled=enabled))


def remove(tx: Transaction, device: str) -> None:
    tx.execute(devices.delete().where(devices.c.id == device))


def reply_address(own_address: str, device: Device, hidden: Secrets) -> str:
    """It is a sub-address of the user's own, so it arrives by whichever way their mail does."""
    name, _, domain = own_address.rpartition("@")
    return f"{name.partition('+')[0]}{REPLY_TAG}{device.id}{hidden.tag('reply')[:20]}@{domain}"
