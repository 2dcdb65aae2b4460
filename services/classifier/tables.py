"""The classifier's tables."""

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, Table, Text

from emailvalet.runtime.tables import Serial, metadata, owner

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

filters = Table(
    "filters",
    metadata,
    Column("id", Text, primary_key=True),
    owner(index=True),
    Column("name", Text, nullable=False, index=True),
    Column("position", Integer, nullable=False),
    Column("action", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("source", Text),  # the id of the filter that it was adopted from
    Column("may_silence", Boolean, nullable=False),
    Column("published", Boolean, nullable=False),
    Column("pooled", Boolean, nullable=False),
    Column("revision", Text, nullable=False),  # new whenever `adapted` changes
    Column("learned", LargeBinary, nullable=False),  # as it was trained, imported or adopted
    Column("adapted", LargeBinary, nullable=False),  # the same, with the corrections applied
)

filter_examples = Table(
    "filter_examples",
    metadata,
    Column("seq", Serial, primary_key=True),
    owner(index=True),
    Column("filter", ForeignKey("filters.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("is_match", Boolean, nullable=False),
    Column("is_correction", Boolean, nullable=False),
    Column("example", LargeBinary, nullable=False),
)
