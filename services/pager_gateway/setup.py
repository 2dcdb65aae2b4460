"""Introduce a new device, and test one."""

import secrets
from importlib.util import find_spec

from emailvalet.runtime.devices import Device
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.vault import Vault
from emailvalet.schemas.api import Page
from emailvalet.schemas.devices import AddedDevice, DeviceKind
from emailvalet.services.pager_gateway import layout
from emailvalet.services.pager_gateway.channels import ntfy
from emailvalet.services.pager_gateway.channels.base import Line, Undelivered
from emailvalet.services.pager_gateway.courier import CHANNELS
from emailvalet.services.pager_gateway.pager import screen_of

TEST_PAGE = ("EmailValet test page.", "This device works.", "Reply ? for commands.")


def introduce(device: Device, vault: Vault) -> AddedDevice:
    hidden = device.secrets(vault)
    added = AddedDevice(**device._asdict(), secret=hidden.secret)
    if device.kind == "ntfy":
        added.pages_url = ntfy.topic_url(hidden, "pages")
        added.replies_url = ntfy.topic_url(hidden, "replies")
    return added


def lacking(kind: DeviceKind, settings: Settings) -> str | None:
    """What the operator has yet to set up for this kind of device."""
    if kind == "sms" and not (settings.twilio_token and settings.public_url):
        return "the EMAILVALET_TWILIO_* variables and EMAILVALET_PUBLIC_URL"
    if kind == "email" and not settings.smtp_relay:
        return "EMAILVALET_SMTP_RELAY"
    return "the `apprise` extra" if kind == "apprise" and not find_spec("apprise") else None


async def send_test_page(line: Line) -> None:
    """At once and past the queue, so that whoever asked hears why it failed."""
    if line.device.kind == "console":
        raise Undelivered("nothing is pushed to the console: type ? on its pager")
    text = layout.note(screen_of(line.device), *TEST_PAGE).text
    await CHANNELS[line.device.kind](
        line, secrets.token_hex(12), Page(message="", code="", text=text)
    )
