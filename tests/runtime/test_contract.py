"""What the runtime promises a service, checked against both logs and both stores."""

import asyncio
import json
import secrets
import threading
import time
from contextlib import closing
from unittest.mock import Mock

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from kafka import KafkaAdminClient

from emailvalet.cli.serve import services
from emailvalet.failure import Failure
from emailvalet.runtime import accounts, consumer, log, memory
from emailvalet.runtime.log import Outgoing
from emailvalet.runtime.memory import Memory
from emailvalet.runtime.server import running
from emailvalet.runtime.service import Service
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Conflict, Outage, Store
from emailvalet.runtime.tables import dead_letters, journal, metadata, offsets, outbox
from emailvalet.schemas.events import NoticeRaised, UserActed
from emailvalet.schemas.profile import Profile
from tests.support.installation import Installation


class Diary:
    def __init__(self):
        self.journal, self.entries = [], []

    def write(self, text):
        self.entries.append(text)
        self.journal.append(text.encode())

    def snapshot(self):
        return json.dumps(self.entries).encode()

    @classmethod
    def restore(cls, snapshot, journal):
        diary = cls()
        diary.entries = json.loads(snapshot or "[]") + [entry.decode() for entry in journal]
        return diary


def events_of(batch):
    return [event for turn in batch.values() for event in turn.events]


class Clerk(Service):
    """Writes each notice in a diary and passes it on. It fails only after changing its memory."""

    name, topics = "classifier", ("replies",)

    def __init__(self, runtime):
        super().__init__(runtime)
        self.diaries = Memory(self.name, Diary)
        self.attempts = []

    def handle(self, tx, batch):
        for user, diary in self.diaries.lend(tx, batch):
            for event in batch[user].events:
                diary.write(event.text)
                tx.publish(UserActed(id=event.id, user=event.user, at=0, message=event.text))
        for event in events_of(batch):
            self.attempts.append(event.text)
            if event.text.startswith("poison"):
                raise KeyError(f"private words: {event.text}")
            if event.text == "outage" and self.attempts.count("outage") <= consumer.ATTEMPTS:
                raise Outage("down")

    def forget(self):
        self.diaries.forget()


class Listener(Service):
    name, topics = "feedback", ("actions",)

    def __init__(self, runtime):
        super().__init__(runtime)
        self.heard = []

    def handle(self, tx, batch):
        tx.after_commit.append(lambda: self.heard.extend(one.message for one in events_of(batch)))


@pytest.fixture
def settings(backend, tmp_path, monkeypatch):
    monkeypatch.setattr("emailvalet.runtime.telemetry.OUTAGE_SECONDS", 0.01)
    if not backend:
        return Settings(data=tmp_path)
    return Settings(
        kafka=backend["kafka"].address,
        database=backend["postgres"].new_database(),
        kafka_prefix=secrets.token_hex(3),
        kafka_partitions=2,
        secret_key="k" * 32,
    )


@pytest.fixture
def store(settings):
    with closing(Store(settings)) as store:
        yield store


@pytest.fixture
def user(store):
    with store.transaction() as tx:
        return accounts.add(tx, "me", Profile(addresses=["me@example.org"]))[0].id


def notice(user, text):
    return NoticeRaised(id=text, user=user, at=0, text=text)


def rows(store, table):
    with store.transaction(writes=False) as tx:
        return tx.execute(table.select()).all()


def diary(store, user):
    with store.transaction(writes=False) as tx:
        return Memory("classifier", Diary).load(tx, user).state.entries


async def until(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.01)


def run(settings, user, texts, records=()):
    """Publish, wait for the last text to come out of the far end, and return all that did."""

    async def main():
        async with running(settings, [Clerk, Listener]) as (clerk, listener):
            if records:
                await clerk.runtime.log._append(records)
            await asyncio.gather(*(clerk.runtime.log.publish(notice(user, one)) for one in texts))
            await until(lambda: texts[-1] in listener.heard)
            return listener.heard

    return asyncio.run(main())


def test_events_are_handled_once_and_in_order_across_repeats_and_restarts(settings, store, user):
    texts = [str(number) for number in range(250)]
    assert run(settings, user, [*texts[:100], *texts]) == texts
    assert run(settings, user, [*texts[:5], "last"]) == ["last"]
    assert diary(store, user) == [*texts, "last"]


def test_a_poison_event_leaves_no_trace_but_a_dead_letter(settings, store, user):
    garbage = [Outgoing("replies", user, b"\xff not an event")]
    assert run(settings, user, ["before", "poison", "after"], garbage) == ["before", "after"]
    assert diary(store, user) == ["before", "after"]
    causes = sorted(row.cause for row in rows(store, dead_letters))
    assert [cause.split()[0] for cause in causes] == ["KeyError", "ValidationError"]
    assert "private" not in "".join(causes)


def test_an_outage_is_waited_out_and_never_a_dead_letter(settings, store, user):
    assert run(settings, user, ["outage", "after"]) == diary(store, user) == ["outage", "after"]
    assert rows(store, dead_letters) == []


def test_a_run_of_dead_letters_stops_the_service(settings, store, user):
    for _ in ("first start", "restart"):
        with pytest.raises(Failure, match="dead letters in a row"):
            run(settings, user, [f"poison {number}" for number in range(50)])
    assert len(rows(store, dead_letters)) == consumer.MAX_DEAD_IN_A_ROW


def test_a_consumer_whose_offset_was_moved_commits_nothing(settings, store, user):
    async def main():
        async with running(settings, [Clerk, Listener]) as (clerk, listener):
            await clerk.runtime.log.publish(notice(user, "first"))
            await until(lambda: listener.heard)
            [place] = [r for r in rows(store, offsets) if r.service == "classifier" and r.position]
            value = notice(user, "stale").model_dump_json().encode()
            behind = log.Record(place.shard, place.position - 1, place.position, value)
            with pytest.raises(Conflict):
                await consumer.Consumer(clerk)._take([behind])

    asyncio.run(main())
    assert diary(store, user) == ["first"]


def test_state_that_another_process_changed_is_reloaded_not_overwritten(settings, store, user):
    async def main():
        async with running(settings, [Clerk, Listener]) as (clerk, listener):
            await clerk.runtime.log.publish(notice(user, "cached"))
            await until(lambda: listener.heard)
            with store.transaction() as tx:
                for _, other in Memory("classifier", Diary).lend(tx, [user]):
                    other.write("imported")
            await clerk.runtime.log.publish(notice(user, "live"))
            await until(lambda: "live" in listener.heard and not rows(store, outbox))

    asyncio.run(main())
    assert diary(store, user) == ["cached", "imported", "live"]


def test_snapshots_bound_the_journal_and_eviction_loses_nothing(store, user, monkeypatch):
    monkeypatch.setattr(memory, "MIN_JOURNAL_BYTES", 500)
    monkeypatch.setattr(memory, "CACHE_BYTES", 0)
    with store.transaction() as tx:
        other = accounts.add(tx, "other", Profile(addresses=["o@example.org"]))[0].id
    diaries = Memory("classifier", Diary)
    for number in range(50):
        with store.transaction() as tx:
            for _, state in diaries.lend(tx, [user, other]):
                state.write(str(number))
    assert diary(store, user) == diary(store, other) == [str(number) for number in range(50)]
    assert len(rows(store, journal)) < 15 and len(diaries._cache) == 1


def test_a_batch_of_many_users_gives_each_their_own_state(settings, store):
    with store.transaction() as tx:
        profile = Profile(addresses=["me@example.org"])
        users = [accounts.add(tx, f"user{number}", profile)[0].id for number in range(20)]

    async def main(words):
        async with running(settings, [Clerk, Listener]) as (clerk, listener):
            events = [notice(user, f"{word} {user}") for word in words for user in users]
            await asyncio.gather(*map(clerk.runtime.log.publish, events))
            await until(lambda: len(listener.heard) == len(events))

    for words in ("ab", "cd"):  # the second time, nothing is cached
        asyncio.run(main(words))
    for user in users:
        assert diary(store, user) == [f"{word} {user}" for word in "abcd"]


def test_state_is_not_replaced_if_another_process_has_saved_it_meanwhile(store, user):
    diaries = Memory("classifier", Diary)
    for text in ("first", "second"):
        with store.transaction() as tx:
            stale = diaries.load(tx, user)
            for _, state in diaries.lend(tx, [user]):
                state.write(text)
        with pytest.raises(Conflict), store.transaction() as tx:
            diaries.replace(tx, user, stale)
    assert diary(store, user) == ["first", "second"]


@pytest.mark.parametrize("backend", ["embedded"], indirect=True)
def test_nothing_is_acknowledged_or_handled_before_it_is_on_disk(settings, user, monkeypatch):
    started, finished = threading.Event(), threading.Event()

    async def main():
        async with running(settings, [Clerk, Listener]) as (clerk, listener):
            monkeypatch.setattr("os.fsync", lambda file: (started.set(), finished.wait(60)))
            sending = asyncio.create_task(clerk.runtime.log.publish(notice(user, "first")))
            await until(started.is_set)
            clerk.subscription.rewind()
            await asyncio.sleep(0.1)
            early = sending.done(), list(clerk.attempts)
            finished.set()
            assert early == (False, [])
            await until(lambda: sending.done() and listener.heard == ["first"])

            monkeypatch.setattr("os.fsync", Mock(side_effect=OSError(5, "I/O error")))
            with pytest.raises(Outage, match="I/O error"):
                await clerk.runtime.log.publish(notice(user, "second"))
            clerk.subscription.rewind()
            await asyncio.sleep(0.1)
            assert clerk.attempts == ["first"]

            monkeypatch.undo()
            await clerk.runtime.log.publish(notice(user, "second"))
            await until(lambda: listener.heard == ["first", "second"])

    asyncio.run(main())


def test_publishing_is_refused_past_a_bound_on_what_is_waiting(settings, user, monkeypatch):
    monkeypatch.setattr(log, "MAX_PENDING_BYTES", 1000)

    async def main():
        async with running(settings, [Listener]) as (listener,):
            sends = (listener.runtime.log.publish(notice(user, str(n))) for n in range(50))
            results = await asyncio.gather(*sends, return_exceptions=True)
            await listener.runtime.log.publish(notice(user, "later"))
            return {type(result) for result in results}

    assert asyncio.run(main()) == {type(None), Outage}


def test_the_migrations_build_the_tables_that_the_code_declares(store):
    services()
    with store.database.begin("read") as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_database_and_a_wrong_key_are_refused_by_name(settings, store):
    with pytest.raises(Failure, match="another key"):
        Store(Settings(**dict(settings) | {"secret_key": "x" * 32}))
    with store.transaction() as tx:
        tx.execute(sql.text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(Failure, match="newer"):
        Store(settings)


@pytest.mark.parametrize("backend", ["distributed"], indirect=True)
def test_a_recreated_topic_stops_the_service_until_it_is_rewound(settings, store, user, tmp_path):
    run(settings, user, ["first"])
    with closing(KafkaAdminClient(bootstrap_servers=settings.kafka)) as admin:
        admin.delete_topics([settings.kafka_prefix + "replies"])
        asyncio.run(until(lambda: settings.kafka_prefix + "replies" not in admin.list_topics()))
    with pytest.raises(Failure, match="recreated"):
        run(settings, user, ["second", "third"])
    with Installation(tmp_path, database=settings.database.get_secret_value()) as operator:
        operator.configure(secret_key=settings.secret_key.get_secret_value())
        operator.command("rewind")
    run(settings, user, ["second", "third"])
    assert diary(store, user) == ["first", "second", "third"]
