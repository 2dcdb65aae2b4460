import secrets
from contextlib import closing

from emailvalet.runtime.kafka_log import KafkaLog
from emailvalet.runtime.log import Outgoing
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Outage, Store
from tests.support.waiting import until


def test_a_record_that_the_broker_refuses_does_not_stop_those_after_it(kafka, tmp_path):
    prefix = secrets.token_hex(3)
    settings = Settings(kafka=kafka.address, database="-", kafka_prefix=prefix, kafka_partitions=1)
    with (
        closing(Store(Settings(data=tmp_path))) as store,
        closing(KafkaLog(store, settings)) as log,
    ):
        small = {"num_partitions": 1, "configs": {"max.message.bytes": "1000"}}
        log.admin.create_topics({f"{prefix}small": small}, wait_for_metadata=True)

        def outcome(value):
            try:
                log._send([Outgoing("small", "user", value)])
            except Outage as outage:
                return str(outage)
            return "stored"

        # A new topic, or a busy machine, may make a send time out.
        until(lambda: "TooLarge" in outcome(secrets.token_bytes(2000)))
        until(lambda: outcome(b"short") == "stored")
