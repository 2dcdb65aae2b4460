from contextlib import closing

import psycopg
import pytest

from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Outage, Store
from emailvalet.runtime.tables import outbox


def test_a_database_that_takes_no_writes_is_an_outage(postgres):
    url = postgres.new_database()
    with closing(Store(Settings(database=url, secret_key="k" * 32))) as store:
        with psycopg.connect(url) as connection:
            name = connection.info.dbname
            connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        store.database.engine.dispose()
        with pytest.raises(Outage), store.transaction() as tx:
            tx.execute(outbox.delete())
