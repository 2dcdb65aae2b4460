"""A message that was submitted as JSON."""

from email.utils import format_datetime

from emailvalet.mail.limits import MAX_HEADER_BYTES, Unreadable
from emailvalet.mail.parse import assemble, parse
from emailvalet.schemas.api import NewMessage, RawMessage
from emailvalet.schemas.message import Message


def as_message(new: NewMessage | RawMessage) -> Message:
    if isinstance(new, RawMessage):
        return parse(new.raw)
    fields = {
        "from": new.sender,
        "to": ",".join(new.to),
        "cc": ",".join(new.cc),
        "subject": new.subject,
        "message-id": new.message_id,
        "in-reply-to": new.in_reply_to,
        "date": new.date and format_datetime(new.date),
    }
    # As they would be in a raw message, so that both forms are read by the same rules.
    headers = {name: value.encode().decode("latin-1") for name, value in fields.items() if value}
    if sum(map(len, headers.values())) > MAX_HEADER_BYTES:
        raise Unreadable(f"the headers are larger than {MAX_HEADER_BYTES >> 20} MB")
    return assemble(headers, new.text or "", [])
