"""The events on the log. Every topic is keyed by user, so one user's events keep their order."""

from enum import StrEnum
from hashlib import sha256
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field, TypeAdapter

from emailvalet.schemas.message import Message

Topic = Literal["mail", "decisions", "replies", "actions", "labels", "dead-letters"]
Folder = Literal["inbox", "sent"]
Action = Literal["forward", "notify", "hold"]


def derive_id(*causes: str | bytes) -> str:
    """The same causes give the same id, so that retries collapse."""
    digest = sha256()
    for cause in causes:
        data = cause.encode() if isinstance(cause, str) else cause
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()[:24]


class Sign(StrEnum):
    """What showed whether a message was wanted."""

    SILENCE = "silence"
    READ = "read"
    REPLIED = "replied"
    PLUS = "plus"
    MINUS = "minus"

    @property
    def wanted(self) -> bool:
        return self not in (Sign.SILENCE, Sign.MINUS)

    @property
    def explicit(self) -> bool:
        return self in (Sign.PLUS, Sign.MINUS)


class Event(BaseModel):
    topic: ClassVar[Topic]

    id: str = Field(description="A service handles each id once.")
    user: str = Field(description="The user's id, which unlike a name is never used again.")
    at: float = Field(description="Seconds since the epoch. The only clock that learning reads.")


class MailArrived(Event):
    """Its id is the id of the message throughout the product."""

    topic = "mail"
    type: Literal["mail-arrived"] = "mail-arrived"
    folder: Folder
    message: Message
    seen: bool = Field(False, description="It is history, or was read elsewhere: don't page it.")


class MessageScored(Event):
    """It has the id and the time of the message's arrival."""

    topic = "decisions"
    type: Literal["message-scored"] = "message-scored"
    message: Message
    score: float
    action: Action
    reasons: list[str]
    seen: bool = False


class UserWrote(Event):
    """It has the id and the time of a message that the user sent."""

    topic = "decisions"
    type: Literal["user-wrote"] = "user-wrote"
    replied_to: list[str] = Field(description="The ids of the received messages that it answers.")


class DeviceReplied(Event):
    topic = "replies"
    type: Literal["device-replied"] = "device-replied"
    device: str
    text: str


class NoticeRaised(Event):
    """Something that the user should know, such as a mail account that has stopped working."""

    topic = "replies"
    type: Literal["notice-raised"] = "notice-raised"
    text: str
    device: str | None = Field(None, description="The one that asked, if this answers a command.")


class UserActed(Event):
    """Without a sign, the user has only seen the message. Without either, they are just around."""

    topic = "actions"
    type: Literal["user-acted"] = "user-acted"
    message: str | None = None
    sign: Sign | None = None


class MessageLabelled(Event):
    topic = "labels"
    type: Literal["message-labelled"] = "message-labelled"
    message: str
    sign: Sign
    replaces: Sign | None = Field(None, description="The sign of the message's last label.")


class FilterCorrected(Event):
    topic = "labels"
    type: Literal["filter-corrected"] = "filter-corrected"
    message: Message
    filter: str | None = Field(description="The filter that the message belongs to, or none.")
    device: str = Field(description="Where to confirm it.")


class EventFailed(Event):
    topic = "dead-letters"
    type: Literal["event-failed"] = "event-failed"
    service: str
    cause: str
    event: str = Field(description="The record as it was on the log.")


AnyEvent = (
    MailArrived
    | MessageScored
    | UserWrote
    | DeviceReplied
    | NoticeRaised
    | UserActed
    | MessageLabelled
    | FilterCorrected
    | EventFailed
)
EVENTS: TypeAdapter[AnyEvent] = TypeAdapter(Annotated[AnyEvent, Field(discriminator="type")])
