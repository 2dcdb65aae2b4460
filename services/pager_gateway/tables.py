"""The gateway's tables."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    text,
)

from emailvalet.runtime.tables import Serial, metadata, owner


def _pending(name: str, *columns: str) -> Index:
    """An index of just the rows that are still to be dealt with."""
    where = text("due IS NOT NULL")
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


pagers = Table(
    "pagers",
    metadata,
    owner(primary_key=True),
    Column("state", LargeBinary, nullable=False),
)

messages = Table(
    "messages",
    metadata,
    owner(primary_key=True),
    Column("code", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("at", Double, nullable=False, index=True),
    Column("sender", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("score", Double, nullable=False),
    Column("reasons", JSON, nullable=False),
    Column("advice", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("rule", Text, nullable=False),
    Column("waiting", Boolean, nullable=False),  # the user has not dealt with it yet
    Column("sign", Text),
    Column("due", Double),  # when held mail is brought up
    _pending("ix_messages_due", "due"),
)

# Apart from the rest, so that lists and statistics read thin rows.
texts = Table(
    "texts",
    metadata,
    owner(primary_key=True),
    Column("code", Integer, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("message", LargeBinary, nullable=False),
)

pages = Table(
    "pages",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False),
    owner(),
    Column("device", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("code", Integer),
    Column("position", Integer),
    Column("text", Text, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due", Double),
    Index("ix_pages_user", "user", "seq"),
    Index("ix_pages_code", "user", "code"),
    _pending("ix_pages_due", "device", "due"),
    sqlite_autoincrement=True,
)

# An answer stays only until its fate is known.
answers = Table(
    "answers",
    metadata,
    Column("id", Text, primary_key=True),
    owner(),
    Column("device", Text, nullable=False),
    Column("code", Integer, nullable=False),
    Column("sender", Text, nullable=False),
    Column("recipients", JSON, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("is_sending", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due", Double, nullable=False),
)
