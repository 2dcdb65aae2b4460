"""The bodies of REST requests and responses."""

from datetime import date, datetime
from email.utils import parsedate_to_datetime
from typing import Annotated

from pydantic import (
    Base64Bytes,
    BaseModel,
    BeforeValidator,
    FailFast,
    Field,
    SkipValidation,
    StrictBool,
)

from emailvalet.schemas.events import Action, Sign


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else [] if value is None else value


def _from_mail_date(value: object) -> object:
    """Take the spelling of a Date header as well as ISO 8601."""
    if isinstance(value, str) and not value.strip()[:4].isdigit():
        try:
            return parsedate_to_datetime(value[:200]) if value.strip() else None
        except (ValueError, OverflowError):
            raise ValueError("write it like 2027-01-02T09:30:00Z, or as in a Date header") from None
    return value


Recipients = Annotated[list[str], FailFast(), BeforeValidator(_as_list)]


class NewMessage(BaseModel, extra="forbid"):
    sender: str = Field(alias="from", examples=["Ana Ruiz <ana@example.org>"])
    to: Recipients = []
    cc: Recipients = []
    subject: str | None = None
    text: str | None = None
    message_id: str | None = None
    in_reply_to: str | None = None
    date: Annotated[datetime | None, BeforeValidator(_from_mail_date)] = None


class RawMessage(BaseModel, extra="forbid"):
    raw: Base64Bytes = Field(description="The whole message, in base64.")


class NewMessages(BaseModel, extra="forbid"):
    # Each is checked when its turn comes, so that a bad one stops no other.
    messages: list[SkipValidation[RawMessage | NewMessage]] = Field(max_length=1000)


class Accepted(BaseModel):
    id: str


class Refused(BaseModel):
    error: str


class Results(BaseModel):
    results: list[Accepted | Refused] = Field(description="In the order of the messages.")


class Decision(BaseModel):
    id: str
    score: float = Field(description="The chance that the user wants the message.")
    action: Action = Field(description="What the model advises. The user's rules come after.")
    reasons: list[str]


class Feedback(BaseModel, extra="forbid"):
    id: str = Field(max_length=100)
    wanted: StrictBool


class Reply(BaseModel):
    text: str = Field(max_length=10_000, examples=["R 12"])


class Page(BaseModel):
    """What a webhook device receives."""

    message: str = Field(description="Empty, like the code, on a page about no one message.")
    code: str
    text: str


class ListedPage(Page):
    seq: int
    device: str
    at: float
    status: str = Field(description="waiting, delivered, failed or cancelled")


class Pages(BaseModel):
    pages: list[ListedPage] = Field(description="Newest first.")
    next: int | None = Field(description="Pass it as `before` to get older pages.")


class ListedMail(BaseModel):
    id: str
    code: int
    at: float
    sender: str
    address: str
    subject: str
    score: float
    reasons: list[str]
    action: Action = Field(description="What was done, once the user's rules had their say.")
    rule: str = Field(description="The name of the rule that decided.")
    verdict: str = Field(description="That rule's decision, in words.")
    sign: Sign | None = Field(description="What has shown whether it was wanted, if anything has.")


class MailList(BaseModel):
    mail: list[ListedMail] = Field(description="Newest first.")
    next: int | None = Field(description="Pass it as `before` to get older mail.")


class Day(BaseModel):
    day: date
    received: int
    paged: int
    advised: int = Field(description="How many the model advised forwarding, in either mode.")
    wanted: int
    caught: int = Field(description="Of the wanted, how many the model advised forwarding.")


class ScoreBand(BaseModel):
    score: float = Field(description="The lowest in the band.")
    received: int
    wanted: int


class Progress(BaseModel):
    days: list[Day] = Field(description="In the user's time zone, oldest first.")
    bands: list[ScoreBand] = Field(description="The same mail by score, highest first.")
    span: float = Field(description="The days since the first of that mail, and at least 1.")
    cut: bool = Field(description="There was too much mail, so only the latest is counted.")


class ProblemDocument(BaseModel):
    type: str
    title: str
    status: int
    detail: str
