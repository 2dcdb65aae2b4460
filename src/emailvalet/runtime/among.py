"""`column IN (...)` with the whole list as one parameter.

SQLAlchemy's own makes a new statement for each length, which neither database can then reuse.
"""

from typing import Any

import sqlalchemy as sql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Among(FunctionElement[bool]):
    inherit_cache = True


def among(column: sql.ColumnElement[Any], parameter: str) -> sql.ColumnElement[bool]:
    """The parameter's value is a list."""
    kind = sql.JSON().with_variant(sql.ARRAY(column.type), "postgresql")
    return _Among(column, sql.bindparam(parameter, type_=kind))


@compiles(_Among, "sqlite")
def _in_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_Among, "postgresql")
def _in_postgresql(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    return f"{column} = ANY({values})"
