"""An IMAP account, as it is added and shown."""

from pydantic import BaseModel, Field

_ONE_LINE = r"^\P{Cc}+$"


class NewMailAccount(BaseModel, extra="forbid", str_strip_whitespace=True):
    host: str = Field(
        pattern=r"^(?:[A-Za-z0-9.-]{1,253}|[0-9a-fA-F]*(?::[0-9a-fA-F]*){2,7})$",
        examples=["imap.example.org"],
    )
    port: int = Field(993, ge=1, le=65535)
    starttls: bool = Field(False, description="Start in the clear and upgrade, as on port 143.")
    username: str = Field(max_length=320, pattern=_ONE_LINE)
    password: str | None = Field(None, max_length=1000, pattern=_ONE_LINE)
    sent_folder: str | None = Field(
        None, max_length=200, pattern=_ONE_LINE, description="Unset, the server is asked."
    )


class MailAccountInfo(BaseModel):
    id: str
    host: str
    port: int
    username: str
    checked: float = Field(description="When it last worked, to within a few minutes.")
    problem: str | None = Field(description="Why it is not working, if it isn't.")
