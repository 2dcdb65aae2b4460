"""One-way delivery to whatever Apprise can reach."""

import asyncio
import logging
from importlib import import_module

from emailvalet.schemas.api import Page
from emailvalet.services.pager_gateway.channels.base import Line, Undelivered


async def send(line: Line, page_id: str, page: Page) -> None:
    # In threads: the import, and the plugins that the first `add` loads, would stall all else.
    try:
        apprise = await asyncio.to_thread(import_module, "apprise")
    except ImportError:
        raise Undelivered("Apprise is not installed: install the `apprise` extra") from None
    logging.getLogger("apprise").disabled = True  # its warnings quote URLs and responses
    notifier = apprise.Apprise()
    if not await asyncio.to_thread(notifier.add, line.secrets.target):
        raise Undelivered("Apprise does not know that kind of URL")
    # Declared as text, or services that take HTML or Markdown would render what is in the mail.
    text = apprise.NotifyFormat.TEXT
    result = await notifier.async_notify(body=page.text, body_format=text, timeout=10)
    if result.status != apprise.AppriseResultStatus.SUCCESS:
        raise Undelivered("Apprise could not deliver it")
