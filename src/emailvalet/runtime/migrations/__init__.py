"""The database's versions, which every process applies as it starts."""

from pathlib import Path

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from emailvalet.failure import Failure

_LOCK = 0x56414C4554  # any number will do, as long as every process takes the same


def configure(connection: sql.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: sql.Connection) -> None:
    if connection.dialect.name == "postgresql":  # the four services start together
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_LOCK)))
    try:
        command.upgrade(configure(connection), "head")
    except CommandError:
        raise Failure("the database was written by a newer EmailValet: upgrade this one") from None
