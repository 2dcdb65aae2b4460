"""A device, as it is added and shown."""

import re
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, HttpUrl, TypeAdapter, ValidationError, model_validator

from emailvalet.schemas.profile import OwnAddress

DeviceKind = Literal["console", "webhook", "ntfy", "sms", "email", "apprise"]


class NewDevice(BaseModel, extra="forbid"):
    kind: DeviceKind
    target: str = Field(
        "",
        max_length=2000,
        description="A webhook's URL, an ntfy server, a phone number, an address or an Apprise URL",
    )
    token: str | None = Field(
        None, pattern=r"^[!-~]{1,200}$", description="An access token for the ntfy server."
    )
    rows: int = Field(8, ge=4, le=40)
    columns: int = Field(30, ge=20, le=100)
    daily_cap: int | None = Field(None, ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _suit_the_kind(self) -> Self:
        target = self.target.strip()
        match self.kind:
            case "webhook":
                self.target = _url(target)
            case "ntfy":
                self.target = _url(target or "https://ntfy.sh").rstrip("/")
                if urlsplit(self.target).path or "?" in self.target:
                    raise ValueError("give the ntfy server alone: the valet makes up the topics")
            case "sms":
                self.target = re.sub(r"[\s().-]", "", target)
                if not re.fullmatch(r"\+[1-9][0-9]{6,14}", self.target):
                    raise ValueError("a phone number starts with + and the country code")
                if self.rows * (self.columns + 1) > 1600:
                    raise ValueError("an SMS holds 1,600 characters: choose a smaller screen")
            case "email":
                try:
                    self.target = TypeAdapter(OwnAddress).validate_python(target)
                except ValidationError:
                    raise ValueError("a pager's address is like name@example.org") from None
            case "apprise" if not re.match(r"\w+://", target):
                raise ValueError("an Apprise URL is like service://...")
        return self

    @property
    def address(self) -> str:
        """The part of the target that is no secret."""
        if self.kind in ("webhook", "ntfy"):
            return urlsplit(self.target).hostname or ""
        return "" if self.kind == "console" else self.target.partition("://")[0]


def _url(text: str) -> str:
    try:
        return str(HttpUrl(text))
    except ValidationError:
        raise ValueError("the URL must be like https://host/path") from None


class DeviceInfo(BaseModel):
    id: str
    kind: DeviceKind
    address: str
    rows: int
    columns: int
    daily_cap: int | None
    enabled: bool


class AddedDevice(DeviceInfo):
    """What is shown only once."""

    secret: str = Field(description="Signs a webhook's pages, and the replies of any device.")
    pages_url: str | None = Field(None, description="The ntfy topic to subscribe to.")
    replies_url: str | None = Field(None, description="The ntfy topic to type replies into.")
