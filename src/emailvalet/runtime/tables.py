"""The runtime's own tables. Each service adds its tables to the same `metadata`."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# SQLite numbers rows by itself only for a column declared exactly as INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")


def owner(**options: Any) -> Column[str]:
    """Deleting a user deletes their rows in every table, and no late event can add one."""
    return Column("user", ForeignKey("users.id", ondelete="CASCADE"), nullable=False, **options)


# About the installation itself, such as which key its secrets are sealed with.
facts = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("token_hash", Text, nullable=False, unique=True),
    Column("profile", JSON, nullable=False),
    Column("created", Double, nullable=False),
)

# The addresses in the users' profiles, to find whose mail an SMTP delivery is.
recipients = Table(
    "recipients",
    metadata,
    Column("address", Text, primary_key=True),
    owner(primary_key=True, index=True),
)

devices = Table(
    "devices",
    metadata,
    Column("id", Text, primary_key=True),
    owner(index=True),
    Column("kind", Text, nullable=False),
    Column("address", Text, nullable=False, index=True),
    Column("rows", Integer, nullable=False),
    Column("columns", Integer, nullable=False),
    Column("daily_cap", Integer),
    Column("trusted", Boolean, nullable=False),
    Column("enabled", Boolean, nullable=False),
    Column("created", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

# Embedded, this is the log itself. With Kafka, a row waits here until the broker has it.
outbox = Table(
    "outbox",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("topic", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
    sqlite_autoincrement=True,  # or trimming the log would reuse its offsets
)

offsets = Table(
    "offsets",
    metadata,
    Column("service", Text, primary_key=True),
    Column("shard", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
    Column("topic_id", Text, nullable=False),
)

handled = Table(
    "handled",
    metadata,
    Column("service", Text, primary_key=True),
    Column("event", Text, primary_key=True),
    owner(),
    Column("stored", Double, nullable=False, index=True),
    sqlite_with_rowid=False,
)

# What went to the dead-letters topic, kept where an operator can list it and retry it.
dead_letters = Table(
    "dead_letters",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user", ForeignKey("users.id", ondelete="CASCADE")),
    Column("service", Text, nullable=False),
    Column("cause", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Column("stored", Double, nullable=False),
)

# One user's state in one service is a snapshot followed by journal entries, in order of version.
states = Table(
    "states",
    metadata,
    owner(primary_key=True),
    Column("service", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

journal = Table(
    "journal",
    metadata,
    owner(primary_key=True),
    Column("service", Text, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("snapshot", LargeBinary),
    Column("entries", LargeBinary, nullable=False),
)
