"""A user's settings."""

from datetime import time
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    WithJsonSchema,
)

Mode = Literal["training", "auto"]
Learner = Literal["valet", "winnow", "naive-bayes", "tfidf", "prtfidf"]
OwnAddress = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True,
        to_lower=True,
        max_length=320,
        pattern=r'^\s*[^\s\p{C}@<>(),;:"\[\]\\]+@[^\s\p{C}@<>(),;:"\[\]\\]+\s*$',
    ),
]
Sender = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True,
        to_lower=True,
        max_length=320,
        pattern=r"^\s*([^\s\p{C}@<>,]*@|\*\.)?[^\s\p{C}@<>,*]+\s*$",
    ),
    AfterValidator(lambda sender: sender.removeprefix("*").lstrip("@.")),
]


def _local(moment: time) -> time:
    if moment.tzinfo:
        raise ValueError("leave out the offset: times are in the user's time zone")
    return moment


def _padded(clock: object) -> object:
    """People write 8:00 as often as 08:00."""
    return f"0{clock}" if isinstance(clock, str) and clock[1:2] == ":" else clock


# JSON Schema's own "time" format would demand an offset.
_CLOCK = WithJsonSchema({"type": "string", "pattern": "^([01][0-9]|2[0-3]):[0-5][0-9]"})
LocalTime = Annotated[time, BeforeValidator(_padded), AfterValidator(_local), _CLOCK]


class Profile(BaseModel, frozen=True, extra="forbid"):
    addresses: tuple[OwnAddress, ...] = Field(
        min_length=1, max_length=100, description="The user's own, in lower case."
    )
    full_name: str = Field(
        "", max_length=100, pattern=r"^\P{Cc}*$", description="Shown on answers."
    )
    timezone: ZoneInfo = ZoneInfo("UTC")
    mode: Mode = Field("training", description="Nothing is held in training mode.")
    learner: Learner = Field("valet", description="The model that scores the user's mail.")
    pages_per_day: float = Field(
        10, gt=0, le=10_000, description="About how many messages a day to forward."
    )
    vip: tuple[Sender, ...] = Field(
        (), max_length=1000, description="Addresses and domains that are always paged."
    )
    mute: tuple[Sender, ...] = Field(
        (), max_length=1000, description="Addresses and domains that are never paged."
    )
    quiet_hours: tuple[LocalTime, ...] | None = Field(
        None, min_length=2, max_length=2, description="From, and until."
    )
    digest_times: tuple[LocalTime, ...] = Field(
        (time(8), time(17)), min_length=1, max_length=24, description="When held mail is listed."
    )
    daily_cap: int | None = Field(
        None, ge=1, le=1_000_000, description="The most pages a day, replies to commands apart."
    )
    burst_minutes: float | None = Field(
        None,
        ge=0,
        le=24 * 60,
        description="A thread pages once in this time. Unset: 5 in auto mode, 0 in training.",
    )
    silence_hours: float | None = Field(
        None,
        gt=0,
        le=24 * 30,
        description="How long before silence counts as unwanted. Unset, the valet chooses.",
    )
