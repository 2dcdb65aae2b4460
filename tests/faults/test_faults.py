"""The short form of the fault suite."""

import pytest

from tests.faults.trial import Trial
from tests.support.waiting import require, until

MESSAGES = 200


@pytest.fixture(scope="module")
def distributed(kafka, postgres, tmp_path_factory):
    with Trial(tmp_path_factory.mktemp("faults"), kafka, postgres) as trial:
        yield trial


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    with Trial(tmp_path_factory.mktemp("faults")) as trial:
        yield trial


@pytest.mark.parametrize(
    "fault",
    [
        "kill ingest",
        "kill classifier",
        "kill pager-gateway",
        "kill feedback",
        "pause classifier",
        "scale pager-gateway",
        "restart broker",
        "restart database",
        "poison event",
    ],
)
def test_nothing_is_lost_or_repeated_on_kafka(distributed, fault):
    assert distributed.round(distributed.faults()[fault], MESSAGES) == {}


@pytest.mark.parametrize("fault", ["kill", "device down", "poison event", "full disk", "kill"])
def test_nothing_is_lost_or_repeated_embedded(single, fault):
    inject = require(single.faults().get(fault), "run as root, to mount a small disk")
    assert single.round(inject, MESSAGES) == {}


def test_the_checker_notices_each_guarantee_being_broken(tmp_path):
    with Trial(tmp_path) as trial:
        assert trial.round(lambda: None, 20) == {}
        query, promises = trial.valet.query, trial.promises

        # Without the record of what was handled, a repeated webhook sends the answer again.
        query("DELETE FROM handled")
        [(text, id)] = promises.answers.items()
        trial.users[1].reply(f"A {trial.users[1].page(id)['code']} {text}", "reply1")
        until(lambda: "answers sent twice" in trial.check())

        # Without the record of its label, the same label is learned again.
        labelled = min(promises.labelled - {id})
        [(user, sign)] = query(f"SELECT user, sign FROM decisions WHERE id = '{labelled}'")
        query(f"UPDATE decisions SET sign = NULL WHERE id = '{labelled}'")
        again = (
            f'{{"type": "message-labelled", "id": "again", "user": "{user}", "at": 0,'
            f' "message": "{labelled}", "sign": "{sign}"}}'
        )
        query(f"INSERT INTO outbox VALUES (NULL, 'labels', '{user}', CAST('{again}' AS BLOB))")
        until(lambda: trial.check().get("more labels learned than given") == 1)

        promises.messages.add("acknowledged, and then dropped")
        promises.answers["acknowledged, and never sent"] = id
        assert trial.check().keys() >= {
            "without exactly one decision",
            "never paged",
            "answers lost in silence",
        }
