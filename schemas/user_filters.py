"""The filters in a user's list, as they are added, changed and shown."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, model_validator

from emailvalet.schemas.api import NewMessage, RawMessage
from emailvalet.schemas.filter import MAX_NAME, Filter

FilterAction = Literal["always", "never", "raise"]
Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=MAX_NAME, pattern=r"^[^\p{C}\p{Zl}\p{Zp}]*$"
    ),
]
Mail = Annotated[list[RawMessage | NewMessage], Field(max_length=1000, fail_fast=True)]


class Examples(BaseModel, extra="forbid"):
    match: Mail = Field([], description="Mail that is in the category.")
    other: Mail = Field([], description="Mail that is not.")


class NewFilter(Examples):
    """Give examples to learn from, or a filter file, or the id of a published filter."""

    name: Name | None = None
    action: FilterAction = "raise"
    learner: str = "valet"
    file: Filter | None = None
    adopt: str | None = Field(None, pattern=r"^[0-9a-f]{12}$")

    @model_validator(mode="after")
    def _have_one_source(self) -> Self:
        if sum(map(bool, (self.match or self.other, self.file, self.adopt))) != 1:
            raise ValueError("give one of: match and other, file, adopt")
        return self


class FilterChanges(BaseModel, extra="forbid"):
    action: FilterAction | None = None
    position: int | None = Field(None, ge=1, description="From 1. The first that matches wins.")
    may_silence: bool | None = Field(
        None, description="Until this is on, someone else's filter holds no mail."
    )
    published: bool | None = Field(None, description="Other users here may see and adopt it.")
    pooled: bool | None = Field(
        None, description="Its examples' common words may train other users' filters."
    )


class FilterInfo(BaseModel):
    id: str
    name: str
    position: int
    action: FilterAction
    origin: Literal["own", "imported", "adopted"]
    may_silence: bool
    published: bool
    pooled: bool
    looks_for: list[str] = Field(description="Every word that an export holds.")


class PublishedFilter(BaseModel):
    id: str
    name: str
    owner: str
    pooled: bool
    looks_for: list[str]


class Correction(BaseModel, extra="forbid"):
    filter: Name | None = Field(description="The name of the one that it belongs to, or null.")
