"""Pages and replies as JSON, signed by the Standard Webhooks scheme."""

from collections.abc import Mapping
from datetime import UTC, datetime

from standardwebhooks import Webhook, WebhookVerificationError

from emailvalet.runtime.devices import Secrets
from emailvalet.schemas.api import Page
from emailvalet.services.pager_gateway.channels.base import Line


async def send(line: Line, page_id: str, page: Page) -> None:
    body = page.model_dump_json().encode()
    await line.post(line.secrets.target, body, signed_headers(line.secrets.secret, page_id, body))


def signed_headers(secret: str, request_id: str, body: bytes) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "Content-Type": "application/json",
        "webhook-id": request_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(request_id, now, body),
    }


def is_signed(secrets: Secrets, body: bytes, headers: Mapping[str, str]) -> bool:
    try:
        Webhook(secrets.secret).verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError:
        return False
    return True
