"""The log on Kafka. Offsets live in the database, beside the state that they account for."""

import asyncio
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, get_args

import sqlalchemy as sql
from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    TopicPartition,
)
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.errors import KafkaError, RetriableError, TopicAlreadyExistsError
from kafka.partitioner import murmur2

from emailvalet.failure import Failure
from emailvalet.runtime.log import BATCH, Log, Outgoing, Record, Subscription, stored_offset, wait
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Outage, Store, Transaction
from emailvalet.runtime.tables import outbox
from emailvalet.runtime.telemetry import surviving_outages
from emailvalet.schemas.events import Topic

TOPICS: tuple[Topic, ...] = get_args(Topic)
RETENTION_DAYS = 7
MAX_RECORD_BYTES = 8 * 1024 * 1024
RELAY_BATCH = 500


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise Outage(f"Kafka is unavailable: {type(error).__name__}") from None


class KafkaLog(Log):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store)
        self.prefix = settings.kafka_prefix
        password = settings.kafka_password
        self.client: dict[str, Any] = {
            "bootstrap_servers": (settings.kafka or "").split(","),
            "bootstrap_timeout_ms": 10_000,
            "reconnect_backoff_max_ms": 1000,
            "security_protocol": settings.kafka_security,
            "ssl_cafile": settings.kafka_ca_file,
            "ssl_certfile": settings.kafka_cert_file,
            "ssl_keyfile": settings.kafka_key_file,
            "sasl_mechanism": settings.kafka_sasl_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": password and password.get_secret_value(),
        }
        self._sender = ThreadPoolExecutor(1)  # so that no other slow work can hold up mail
        self._replacing = threading.Lock()
        self._unrelayed: set[str] = set()
        self._outbox_grew = asyncio.Event()
        store.on_publish = self._announce
        try:
            self.admin = KafkaAdminClient(**self.client, request_timeout_ms=5000)
        except KafkaError:  # it reports a refused login as a timeout too
            hint = "" if settings.kafka_security == "PLAINTEXT" else ", or refused the TLS or login"
            raise Outage(f"Kafka is unavailable at {settings.kafka}{hint}") from None
        with _as_outage():
            self.partitions = self._create_topics(settings)
            self._producer = self._new_producer()

    def subscribe(self, service: str, topics: Collection[Topic], is_urgent: bool) -> Subscription:
        with _as_outage():
            return _Consumer(self, service, topics, is_urgent)

    def partition(self, user: str) -> int:
        """As Kafka's own clients choose it."""
        return int(murmur2(user.encode()) & 0x7FFFFFFF) % self.partitions

    async def check(self) -> None:
        with _as_outage():
            await asyncio.to_thread(self.admin.describe_cluster)

    def close(self) -> None:
        self._sender.shutdown()
        self._producer.close(timeout=2)
        self.admin.close()

    def _create_topics(self, settings: Settings) -> int:
        names = [self.prefix + topic for topic in TOPICS]
        layout = {
            "num_partitions": settings.kafka_partitions,
            "replication_factor": settings.kafka_replicas or -1,
            "configs": {
                "retention.ms": str(RETENTION_DAYS * 86_400_000),
                "segment.ms": "86400000",  # retention removes only closed segments
                "max.message.bytes": str(MAX_RECORD_BYTES),
            },
        }
        for name in set(names) - set(self.admin.list_topics()):
            with suppress(TopicAlreadyExistsError):  # another service got there first
                self.admin.create_topics({name: layout})
        self.admin.wait_for_topics(names)
        counts = {len(topic["partitions"]) for topic in self.admin.describe_topics(names)}
        if len(counts) > 1:
            raise Failure(f"these topics need equal numbers of partitions: {', '.join(names)}")
        return counts.pop()

    def _new_producer(self) -> KafkaProducer:
        return KafkaProducer(
            **self.client,
            metrics_enabled=False,
            allow_auto_create_topics=False,
            compression_type="lz4",
            batch_size=256 * 1024,
            linger_ms=20,  # only to gather one call's records: `_send` flushes
            max_request_size=MAX_RECORD_BYTES,
            max_block_ms=2000,
            request_timeout_ms=3000,
            delivery_timeout_ms=4000,
        )

    def _announce(self, topics: set[str]) -> None:
        self._unrelayed |= topics
        self._outbox_grew.set()

    async def _append(self, records: Sequence[Outgoing]) -> None:
        await asyncio.wrap_future(self._sender.submit(self._send, records))

    def _send(self, records: Sequence[Outgoing]) -> None:
        with _as_outage(), self._producing() as producer:
            sends = [
                producer.send(
                    self.prefix + topic, value, user.encode(), partition=self.partition(user)
                )
                for topic, user, value in records
            ]
            producer.flush(timeout=5)
            for send in sends:  # flush() returns normally after a failed delivery
                send.get(timeout=0)  # type: ignore[no-untyped-call]

    @contextmanager
    def _producing(self) -> Iterator[KafkaProducer]:
        """Once the broker has refused one record, an idempotent producer fails every later one."""
        producer = self._producer
        try:
            yield producer
        except KafkaError as error:
            with self._replacing:
                if producer is self._producer and not isinstance(error, RetriableError):
                    self._producer = self._new_producer()
                    producer.close(timeout=2)
            raise

    async def _empty_outbox(self) -> None:
        """Relay this process's events at once, and when idle, any that a dead one left behind."""
        while True:
            await wait(self._outbox_grew, seconds=1)
            topics, self._unrelayed = self._unrelayed or set(TOPICS), set()
            async with surviving_outages():
                while await self.store.write(partial(self._relay, topics)) == RELAY_BATCH:
                    pass

    def _relay(self, topics: set[str], tx: Transaction) -> int:
        # The row locks make relays take turns, which keeps each user's events in order.
        oldest = sql.select(outbox).where(outbox.c.topic.in_(topics)).order_by(outbox.c.seq)
        rows = tx.execute(oldest.limit(RELAY_BATCH).with_for_update()).all()
        if rows:
            self._send([Outgoing(row.topic, row.user, row.value) for row in rows])
            tx.execute(outbox.delete().where(outbox.c.seq.in_([row.seq for row in rows])))
        return len(rows)


class _Consumer(Subscription, ConsumerRebalanceListener):
    def __init__(
        self, log: KafkaLog, service: str, topics: Collection[Topic], is_urgent: bool
    ) -> None:
        self._log = log
        self._service = service
        self._thread = ThreadPoolExecutor(1)  # a KafkaConsumer is not thread-safe
        self._positions: dict[TopicPartition, int] = {}
        self._owned: set[int] = set()
        self._must_seek = False
        self._lag = 0
        self._reported = 0.0
        self._consumer = KafkaConsumer(
            **log.client,
            metrics_enabled=False,
            group_id=log.prefix + service,
            allow_auto_create_topics=False,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            # Only this assignor gives one process the same partition of every topic, and so
            # both a user's mail and that user's labels.
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=8000,
            heartbeat_interval_ms=1000,
            max_poll_records=BATCH,
            fetch_min_bytes=1 if is_urgent else 1 << 20,
            # A fetch leaves out partitions that have unread records, which then wait for its end.
            fetch_max_wait_ms=40 if is_urgent else 200,
        )
        self._consumer.subscribe([log.prefix + topic for topic in topics], listener=self)

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._owned, self.ready = set(), False

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.rewind()  # listeners run on the client's I/O thread, so the seeking is left to poll

    async def poll(self) -> list[Record]:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._poll)

    def rewind(self) -> None:
        self._must_seek = True

    def owns(self, user: str) -> bool:
        return self._log.partition(user) in self._owned

    def lag(self) -> int:
        return self._lag

    async def close(self) -> None:
        with suppress(KafkaError):
            leave = partial(self._consumer.close, autocommit=False, timeout_ms=2000)
            await asyncio.get_running_loop().run_in_executor(self._thread, leave)
        self._thread.shutdown()

    def _poll(self) -> list[Record]:
        with _as_outage():
            if self._must_seek:
                self._seek()
            self._report()
            fetched = self._consumer.poll(timeout_ms=250)
        records = []
        for place, batch in fetched.items():
            # These topics have no gaps, so a jump means that the client has lost its place.
            if self._must_seek or batch[0].offset != self._positions.get(place):
                self.rewind()
                return []
            self._positions[place] = batch[-1].offset + 1
            shard = _shard(place)
            records += [Record(shard, r.offset, r.offset + 1, r.value or b"") for r in batch]
        return records

    def _seek(self) -> None:
        self._must_seek = False  # first, so that a rebalance in the meantime is not missed
        try:
            positions = self._stored_positions(list(self._consumer.assignment()))
            for place, position in positions.items():
                self._consumer.seek(place, position)
        except (KafkaError, Outage):
            self.rewind()
            raise
        except (ValueError, KeyError):  # a partition was taken away in the meantime
            self.rewind()
            return
        self._positions = positions
        self._owned, self.ready = {place.partition for place in positions}, True

    def _stored_positions(self, places: list[TopicPartition]) -> dict[TopicPartition, int]:
        if not places:
            return {}
        topics = self._log.admin.describe_topics(list({place.topic for place in places}))
        ids = {topic["name"]: str(topic["topic_id"]) for topic in topics}
        first = self._consumer.beginning_offsets(places, timeout_ms=5000)
        with self._log.store.transaction() as tx:
            stored = {
                place: stored_offset(tx, self._service, _shard(place), first[place], ids[place[0]])
                for place in sorted(places)
            }
        end = self._consumer.end_offsets(places, timeout_ms=5000)
        for place, (position, topic_id) in stored.items():
            if topic_id != ids[place.topic] or not first[place] <= position <= end[place]:
                raise Failure(
                    f"{self._service} stopped at offset {position} of {_shard(place)}, which is"
                    " gone: the topic was recreated or is past retention. See docs/operations.md"
                )
        return {place: position for place, (position, _) in stored.items()}

    def _report(self) -> None:
        """All that was polled has been handled by now. Kafka's copy is for lag tools alone."""
        if self.ready and not self._must_seek and time.monotonic() - self._reported > 2:
            self._reported = time.monotonic()
            with suppress(KafkaError, KeyError):  # a rebalance got in between
                self._lag = sum(
                    max(0, (self._consumer.highwater(place) or 0) - position)
                    for place, position in self._positions.items()
                )
                self._consumer.commit_async()


def _shard(place: TopicPartition) -> str:
    return f"{place.topic}/{place.partition}"
