"""The routes by which users change their own settings and devices."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends
from pydantic import HttpUrl, RootModel

from emailvalet.runtime import accounts, devices, network
from emailvalet.runtime.devices import Device
from emailvalet.runtime.service import Runtime
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.web import Problem, User, json_body, takes
from emailvalet.schemas.devices import AddedDevice, DeviceInfo, NewDevice
from emailvalet.schemas.profile import Profile
from emailvalet.services.pager_gateway.channels.base import Undelivered
from emailvalet.services.pager_gateway.courier import Courier
from emailvalet.services.pager_gateway.setup import introduce, send_test_page

# The other kinds spend the operator's money or name, or can reach any address.
SELF_SERVICE = ("webhook", "ntfy")

Changes = RootModel[dict[str, Any]]


def add(routes: APIRouter, runtime: Runtime, courier: Courier) -> None:
    store = runtime.store

    def own(tx: Transaction, user: str, device: str) -> Device:
        if not (found := devices.owned(tx, user, device)):
            raise Problem(404, "not-found", "you have no device with that id")
        return found

    @routes.get("/v1/settings")
    async def show_settings(user: User) -> Profile:
        return (await store.read(lambda tx: accounts.get(tx, user))).profile

    @routes.patch("/v1/settings", openapi_extra=takes(Changes))
    async def change_settings(
        user: User, changes: Annotated[Changes, Depends(json_body(Changes))]
    ) -> Profile:
        """Change the settings that are given. They have the names that GET shows."""

        def change(tx: Transaction) -> Profile:
            before = accounts.get(tx, user).profile
            after = accounts.change(tx, user, changes.root)
            if after.addresses != before.addresses:  # or one could take in another's mail
                raise Problem(403, "operator-only", "only the operator can change addresses")
            return after

        return await store.write(change)

    @routes.get("/v1/devices")
    async def list_devices(user: User) -> list[DeviceInfo]:
        """In the order in which they are tried."""
        found = await store.read(lambda tx: devices.of_user(tx, user))
        return [DeviceInfo(**device._asdict()) for device in found]

    @routes.post("/v1/devices", status_code=201, openapi_extra=takes(NewDevice))
    async def add_device(
        user: User, new: Annotated[NewDevice, Depends(json_body(NewDevice))]
    ) -> AddedDevice:
        """A webhook or ntfy, at a public address."""
        if new.kind not in SELF_SERVICE:
            raise Problem(403, "operator-only", f"only the operator can add a {new.kind} device")
        await asyncio.to_thread(network.resolve, new.address, HttpUrl(new.target).port or 0, False)
        device = await store.write(lambda tx: devices.add(tx, user, new, trusted=False))
        return introduce(device, store.vault)

    @routes.delete("/v1/devices/{device}", status_code=204)
    async def remove_device(user: User, device: str) -> None:
        await store.write(lambda tx: devices.remove(tx, own(tx, user, device).id))

    @routes.post("/v1/devices/{device}/test", status_code=204)
    async def test_device(user: User, device: str) -> None:
        """Send a test page. If it arrives, a device that was switched off is on again."""
        line = await courier.line(await store.read(lambda tx: own(tx, user, device)))
        try:
            await send_test_page(line)
        except Undelivered as failure:
            raise Problem(424, "undelivered", f"the test page failed: {failure}") from None
        await store.write(lambda tx: devices.switch(tx, device, enabled=True))
