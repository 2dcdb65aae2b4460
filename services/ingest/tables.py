"""Ingest's tables."""

from sqlalchemy import JSON, Boolean, Column, Double, Integer, LargeBinary, Table, Text

from emailvalet.runtime.tables import metadata, owner

# To tell a retry from a different message under the same Idempotency-Key.
requests = Table(
    "requests",
    metadata,
    Column("id", Text, primary_key=True),
    owner(),
    Column("content_hash", Text, nullable=False),
    Column("stored", Double, nullable=False, index=True),
)

mail_accounts = Table(
    "mail_accounts",
    metadata,
    Column("id", Text, primary_key=True),
    owner(index=True),
    Column("host", Text, nullable=False),
    Column("port", Integer, nullable=False),
    Column("username", Text, nullable=False),
    Column("trusted", Boolean, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Column("revision", Integer, nullable=False),  # a watcher starts afresh when it changes
    Column("checked", Double, nullable=False),
    Column("failing_since", Double),
    Column("problem", Text),
    Column("progress", JSON, nullable=False),
)
