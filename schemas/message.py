"""A mail message, reduced to what the services read."""

from datetime import datetime
from functools import cached_property

from pydantic import BaseModel, Field


class Address(BaseModel, frozen=True):
    name: str = ""
    address: str = Field("", description="Empty when the header held none. Compare by `key`.")

    @property
    def key(self) -> str:
        return self.address.lower()


class Attachment(BaseModel, frozen=True):
    name: str
    media_type: str
    size: int = Field(description="Bytes that it takes up in the message.")


class Message(BaseModel):
    """Every string is free of control characters, apart from the line ends of the body."""

    message_id: str = Field("", description="Without angle brackets, like the next two.")
    in_reply_to: str = ""
    references: list[str] = Field(default_factory=list)
    sender: Address = Address()
    reply_to: list[Address] = Field(default_factory=list)
    to: list[Address] = Field(default_factory=list)
    cc: list[Address] = Field(default_factory=list)
    subject: str = ""
    date: datetime | None = Field(None, description="What the sender claims; not the arrival.")
    headers: dict[str, str] = Field(
        default_factory=dict, description="The marks of list, bulk and automatic mail."
    )
    text: str = Field("", description="What the sender newly wrote.")
    quoted: str = Field("", description="The rest of the body: quotes and signature.")
    cut: bool = Field(False, description="Whether the body was longer than the limit.")
    attachments: list[Attachment] = Field(default_factory=list)

    @cached_property
    def as_json(self) -> bytes:
        """For its id, its events and its row. It would outlast any change, even to a copy."""
        return self.__pydantic_serializer__.to_json(self)

    @property
    def body(self) -> str:
        return f"{self.text}\n\n{self.quoted}".strip("\n")
