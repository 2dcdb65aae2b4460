"""The classifier's tables."""

from sqlalchemy import JSON, Column, Double, LargeBinary, Table, Text

from emailvalet.runtime.tables import metadata, owner

decisions = Table(
    "decisions",
    metadata,
    Column("id", Text, primary_key=True),
    owner(index=True),
    Column("stored", Double, nullable=False, index=True),
    Column("score", Double, nullable=False),
    Column("action", Text, nullable=False),
    Column("reasons", JSON, nullable=False),
    Column("sign", Text),  # of the label that the model learned last
    Column("example", LargeBinary),  # the features as they were scored
)
