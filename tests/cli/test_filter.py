import json

import pytest
from typer.testing import CliRunner

from emailvalet.cli import app
from emailvalet.cli.filter import read_labelled
from emailvalet.failure import Failure
from emailvalet.learning.filters.training import train
from emailvalet.learning.filters.transfer import VARIANTS, mean_error, mistakes
from tests.learning.invented import about, write_mbox
from tests.support.corpus import corpus


def run(*arguments):
    return CliRunner().invoke(app, ["filter", *map(str, arguments)], catch_exceptions=False).stdout


def user(folder, other_topic, size=21):
    match = write_mbox(folder / "match.mbox", about("outage", size, seed=other_topic))
    other = write_mbox(folder / "other.mbox", about(other_topic, size))
    return "--match", match, "--other", other


def test_one_user_trains_and_another_reads_and_tests(tmp_path):
    file = tmp_path / "outages.json"
    run("train", *user(tmp_path / "ana", "garden"), "--out", file)
    shown = run("show", file)
    assert 'Filter "outages"' in shown and "reboot" in shown and "tulip" not in shown
    _, match, _, other = own = user(tmp_path / "bo", "choir")
    assert json.loads(run("test", file, *own, "--json"))["error"] == 0
    swapped = json.loads(run("test", file, "--match", other, "--other", match, "--json"))
    assert swapped == {"error": 1, "matches": 21, "missed": 21, "others": 21, "false_alarms": 21}


def test_training_never_overwrites_a_mailbox(tmp_path):
    mailboxes = user(tmp_path, "garden")
    with pytest.raises(Failure, match="overwrite"):
        run("train", *mailboxes, "--out", mailboxes[1])


def test_the_experiment_fills_every_table(tmp_path):
    user(tmp_path / "ana", "garden")
    user(tmp_path / "bo", "choir")
    tables = json.loads(run("experiment", tmp_path, "--json"))
    assert [row["learner"] for row in tables["errors"]] == list(VARIANTS)
    negative = tables["direct"][0]
    assert (negative["learner"], negative["transfers"]) == ("ripper-negative", "0-2-0")
    assert [len(tables[name]) for name in ("pooled", "retraining_errors", "retraining")] == [
        8,
        6,
        3,
    ]


def test_the_experiment_says_what_it_lacks(tmp_path):
    user(tmp_path / "ana", "garden")
    with pytest.raises(Failure, match="two users"):
        run("experiment", tmp_path)
    (tmp_path / "bo").mkdir()
    with pytest.raises(Failure, match="no mailbox named match"):
        run("experiment", tmp_path)
    user(tmp_path / "bo", "choir", size=5)
    with pytest.raises(Failure, match="bo needs at least 10"):
        run("experiment", tmp_path)


def test_the_default_filter_transfers_on_real_news_and_leaves_office_mail_alone():
    folders = sorted((corpus() / "news").iterdir())
    users = [read_labelled(folder / "match.mbox", folder / "other.mbox") for folder in folders]
    filters = list(map(train, users))
    pairs = [
        (f, to) for f, own in zip(filters, users, strict=True) for to in users if to is not own
    ]
    assert mean_error(mistakes(*pair) for pair in pairs) < 0.055
    office = read_labelled(*(corpus() / name / "inbox.mbox" for name in ("enron-a", "enron-b")))
    unwanted = [(example, False) for example, _ in office]
    assert mean_error(mistakes(each, unwanted) for each in filters) < 0.02
