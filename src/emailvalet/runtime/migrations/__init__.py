"""The database's versions, which every process applies as it starts."""

from pathlib import Path

import sqlalchemy as sql

from emailvalet.failure import Failure

HEAD = "1"
_LOCK = 0x56414C4554  # any number will do, as long as every process takes the same


def upgrade(connection: sql.Connection) -> None:
    if connection.dialect.name == "postgresql":  # the four services start together
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_LOCK)))
    stored = sql.text("SELECT version_num FROM alembic_version")
    if sql.inspect(connection).has_table("alembic_version") and connection.scalar(stored) == HEAD:
        return  # without loading Alembic, which would slow every command

    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, HEAD)
    except CommandError:
        raise Failure("the database was written by a newer EmailValet: upgrade this one") from None
