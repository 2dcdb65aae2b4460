"""A pager with its own email address, as in the paper. Ingest recognises its replies."""

from datetime import UTC, datetime

from emailvalet.failure import Failure
from emailvalet.mail.compose import compose, deliverable
from emailvalet.runtime import devices
from emailvalet.schemas.api import Page
from emailvalet.schemas.message import Address
from emailvalet.services.pager_gateway import relay
from emailvalet.services.pager_gateway.channels.base import Line, Undelivered


async def send(line: Line, page_id: str, page: Page) -> None:
    try:
        sender, pager = deliverable(line.own_address), deliverable(line.secrets.target)
        await relay.send(line.settings.smtp_relay, sender, [pager], _write(line, page_id, page))
    except Failure as failure:
        raise Undelivered(str(failure)) from None


def _write(line: Line, page_id: str, page: Page) -> bytes:
    back = deliverable(devices.reply_address(line.own_address, line.device, line.secrets))
    return compose(
        Address(name="EmailValet", address=line.own_address),
        [Address(address=line.secrets.target)],
        f"#{page.code}" if page.code else "EmailValet",
        page.text,
        datetime.now(UTC),
        {
            "Message-ID": f"<{devices.PAGE_MARK}{page_id}@{back.rpartition('@')[2]}>",
            "Reply-To": back,
            "Auto-Submitted": "auto-generated",
            "X-Auto-Response-Suppress": "All",
        },
    )
