"""The ids of messages."""

from pydantic_core import to_json

from emailvalet.schemas.events import Folder, derive_id
from emailvalet.schemas.message import Message

_CHECK = 8
RETRY_SECONDS = 600


def of_message(user: str, folder: Folder, message: Message, raw: bytes, at: float) -> str:
    """Copies of one message get one id, whatever route each took. Different messages never do."""
    if message.message_id:
        sizes = {"attachments": {"__all__": {"size"}}}  # they depend on the route's line ends
        content = to_json(message, exclude=sizes) if message.attachments else message.as_json
        return _checked(user, folder, content)
    # With no date either, the same bytes may be a retry or tomorrow's alert. Only time can tell.
    return _checked(user, folder, raw, "" if message.date else str(at // RETRY_SECONDS))


def of_request(user: str, idempotency_key: str) -> str:
    return _checked(user, "request", idempotency_key)


def _checked(user: str, *causes: str | bytes) -> str:
    """It ends in a check, so any service can tell whose it is before hearing of the message."""
    stem = derive_id(user, *causes)
    return stem + derive_id(user, stem)[:_CHECK]


def belongs_to(user: str, message: str) -> bool:
    return message[-_CHECK:] == derive_id(user, message[:-_CHECK])[:_CHECK]
