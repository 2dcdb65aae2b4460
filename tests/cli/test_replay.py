import csv
import json
import random
import time

import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from emailvalet.cli import app
from emailvalet.failure import Failure
from tests.support.corpus import corpus, owner
from tests.support.correspondence import ME, START, correspondence, mail

HISTORY = correspondence(250)


def save(folder, history):
    """Shuffled, since a file's order must not matter."""
    for name in ("inbox", "sent"):
        entries = [
            f"From - {time.asctime(time.gmtime(one.at))}\nFrom: {m.sender.address}\n"
            f"To: {m.to[0].address}\nSubject: {m.subject}\nMessage-ID: <{m.message_id}>\n"
            f"In-Reply-To: <{m.in_reply_to}>\nDate: {time.asctime(time.gmtime(one.at))}\n\n"
            f"{m.text}\n\n"
            for one in history
            if one.folder == name and (m := one.message)
        ]
        random.Random(len(entries)).shuffle(entries)
        (folder / f"{name}.mbox").write_text("".join(entries))


def replay(folder, *options, me=ME.address):
    boxes = [folder / "inbox.mbox", "--sent", folder / "sent.mbox", "--me", me]
    return CliRunner().invoke(app, map(str, ["replay", *boxes, *options]), catch_exceptions=False)


def scores(folder, output, *options, **more):
    replay(folder, "--scores", output / "scores.csv", *options, **more)
    with (output / "scores.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_cutting_both_mailboxes_at_any_time_leaves_earlier_scores_unchanged(tmp_path):
    save(tmp_path, HISTORY)
    whole = scores(tmp_path, tmp_path)
    for last in [HISTORY[0], *random.Random(0).sample(HISTORY, 7)]:
        past = [one for one in HISTORY if one.at <= last.at]
        save(tmp_path, past)
        assert scores(tmp_path, tmp_path) == whole[: sum(one.folder == "inbox" for one in past)]


def test_the_report_agrees_with_the_scores_and_more_pages_catch_more(tmp_path):
    save(tmp_path, HISTORY)
    rows = scores(tmp_path, tmp_path, "--pages-per-day", 3)
    report = json.loads(replay(tmp_path, "--json", "--pages-per-day", 3).stdout)
    replied = {one.message.in_reply_to for one in HISTORY if one.folder == "sent"}
    paged = {row["message_id"] for row in rows if row["action"] == "forward"}
    [chosen] = [row for row in report["budgets"] if row["budget"] == 3]
    assert (report["received"], report["replied"]) == (len(rows), len(replied))
    assert chosen["caught"] == pytest.approx(len(paged & replied) / len(replied), abs=1e-4)
    assert chosen["precision"] > 2 * len(replied) / len(rows)
    caught = [row["caught"] for row in report["budgets"]]
    assert caught == sorted(caught) and caught[0] < caught[-1]
    assert f"{chosen['caught']:.0%}" in replay(tmp_path, "--pages-per-day", 3).stdout


def test_another_learner_gives_other_scores(tmp_path):
    save(tmp_path, HISTORY[:60])
    assert scores(tmp_path, tmp_path, "--learner", "winnow") != scores(tmp_path, tmp_path)


def test_a_bad_message_is_reported_and_no_replies_is_said(tmp_path):
    save(tmp_path, [mail()])
    with (tmp_path / "inbox.mbox").open("a") as file:
        file.write(f"From a {time.asctime(time.gmtime(START))}\nnot mail\n")
    result = replay(tmp_path)
    assert "skipped message 2 of" in result.stderr
    assert "Unreadable: 1" in result.stdout and "No sent mail answers" in result.stdout


def test_an_id_that_looks_like_a_formula_stays_text(tmp_path):
    save(tmp_path, [mail(message_id="=1+1@example.org")])
    assert scores(tmp_path, tmp_path)[0]["message_id"] == "<=1+1@example.org>"


def test_an_empty_inbox_and_scores_over_a_mailbox_are_refused(tmp_path):
    save(tmp_path, [])
    with pytest.raises(Failure, match="no readable mail"):
        replay(tmp_path)
    with pytest.raises(Failure, match="would overwrite"):
        replay(tmp_path, "--scores", tmp_path / "sent.mbox")


def test_real_office_mail_is_ranked_well(tmp_path):
    """A guard against regressions. The prior has seen this mail; benchmarks/accuracy.py is fair."""
    folder = corpus() / "enron-a"
    rows = scores(folder, tmp_path, me=owner("enron-a")[0])
    sent = (folder / "sent.mbox").read_text()
    wanted = [f"In-Reply-To: <{row['message_id']}>" in sent for row in rows]
    assert roc_auc_score(wanted, [float(row["score"]) for row in rows]) > 0.86


def test_an_address_that_sent_none_of_the_sent_mail_is_questioned(tmp_path):
    save(tmp_path, HISTORY)
    assert replay(tmp_path).stderr == ""
    assert f"the most is from {ME.address}" in replay(tmp_path, me="typo@example.org").stderr


def test_two_copies_of_one_mailbox_are_split_by_sender(tmp_path):
    save(tmp_path, HISTORY)
    apart = replay(tmp_path, "--json").stdout
    boxes = [tmp_path / "inbox.mbox", tmp_path / "sent.mbox"]
    together = b"".join(box.read_bytes() for box in boxes)
    for box in boxes:
        box.write_bytes(together)
    assert replay(tmp_path, "--json").stdout == apart
