"""A user's settings."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, StringConstraints

Mode = Literal["training", "auto"]
OwnAddress = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True,
        to_lower=True,
        max_length=320,
        pattern=r'^\s*[^\s\p{C}@<>(),;:"\[\]\\]+@[^\s\p{C}@<>(),;:"\[\]\\]+\s*$',
    ),
]


class Profile(BaseModel, frozen=True, extra="forbid"):
    addresses: tuple[OwnAddress, ...] = Field(
        min_length=1, max_length=100, description="The user's own, in lower case."
    )
    full_name: str = Field(
        "", max_length=100, pattern=r"^\P{Cc}*$", description="Shown on answers."
    )
    timezone: ZoneInfo = ZoneInfo("UTC")
    mode: Mode = Field("training", description="Nothing is held in training mode.")
    pages_per_day: float = Field(
        10, gt=0, le=10_000, description="About how many messages a day to forward."
    )
    silence_hours: float | None = Field(
        None,
        gt=0,
        le=24 * 30,
        description="How long before silence counts as unwanted. Unset, the valet chooses.",
    )
