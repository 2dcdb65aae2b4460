"""Events as the log holds them."""

from collections import OrderedDict

from emailvalet.schemas.events import EVENTS, AnyEvent, MailArrived, MessageScored

# In one process an event is read just after it was written, so it need not be parsed again.
_RECENT = 1024
_SMALL_BYTES = 32 * 1024
_written: OrderedDict[bytes, AnyEvent] = OrderedDict()


def dump(event: AnyEvent) -> bytes:
    """The event must not change after this."""
    to_json = event.__pydantic_serializer__.to_json
    if isinstance(event, MailArrived | MessageScored):
        rest = to_json(event, exclude={"message"})
        value = b'%b,"message":%b}' % (rest[:-1], event.message.as_json)
    else:
        value = to_json(event)
    if len(value) < _SMALL_BYTES:
        _written[value] = event
        if len(_written) > _RECENT:
            _written.popitem(last=False)
    return value


def load(value: bytes) -> AnyEvent:
    return _written.get(value) or EVENTS.validate_json(value)
