import csv
import json
import random
import re
from datetime import UTC

import pytest
from typer.testing import CliRunner

from emailvalet.cli import app
from emailvalet.cli.evaluate import LEARNERS, PAPER
from emailvalet.failure import Failure
from emailvalet.learning import evaluation
from emailvalet.mail.mailbox import History
from tests.learning.invented import about, message, write_mbox

ME = "me@example.org"


def mailbox(folder, answers=lambda hour: True, delay_minutes=10):
    """120 messages. The user answers those about outages."""
    inbox = about("outage", 40) + about("garden", 80)
    random.Random(0).shuffle(inbox)
    sent = [
        message("Re", "On it", ME, in_reply_to=f"{hour}@inbox.example.org")
        if mail.sender.key.startswith("outage") and answers(hour)
        else None
        for hour, mail in enumerate(inbox)
    ]
    return (
        write_mbox(folder / "inbox.mbox", inbox),
        write_mbox(folder / "sent.mbox", sent, delay_minutes),
    )


def evaluate(inbox, sent, *options):
    arguments = ["evaluate", inbox, "--sent", sent, "--me", ME, *options]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_every_learner_beats_forwarding_everything_and_the_report_agrees(tmp_path):
    found = json.loads(evaluate(*mailbox(tmp_path), "--json", "--report", tmp_path / "report"))
    assert (found["messages"], found["judged"]) == (114, 38)
    learners = found["learners"]
    assert learners["forward-everything"]["break_even"] == found["wanted_in_judged"] < 0.5
    assert all(learners[name]["break_even"] > 0.6 for name in LEARNERS)
    assert all(len(learners[name]["ablations"]) == 4 for name in PAPER)

    with (tmp_path / "report" / "break-even.csv").open(newline="") as file:
        table = {row["learner"]: float(row["break_even"]) for row in csv.DictReader(file)}
    assert table == {name: figures["break_even"] for name, figures in learners.items()}
    page = (tmp_path / "report" / "index.html").read_text("utf-8")
    assert all(f"Table {number}." in page for number in (1, 2, 3, 4))
    assert page.count("<svg") == 6 and not re.search("src=|href=|<script|url\\(", page)
    assert "has &quot;" in page  # the rules quote mail, and are escaped


def test_only_the_chosen_learners_run(tmp_path):
    printed = evaluate(*mailbox(tmp_path), "--learner", "winnow")
    assert "winnow" in printed and "ripper" not in printed and "Table 4" not in printed


def test_a_reply_after_the_freeze_is_not_trained_on(tmp_path):
    with History(*mailbox(tmp_path, delay_minutes=20 * 60 + 10), [ME]) as history:
        split = evaluation.prepare(history, UTC)
    assert any(split.known) and not any(split.known[-20:])
    assert any(
        mail.answered_at > split.frozen_at
        for mail in split.training[-20:]
        if "outage" in mail.attributes["from"]
    )


def test_ablations_remove_the_body_and_the_date_from_both_encodings(tmp_path):
    with History(*mailbox(tmp_path), [ME]) as history:
        (mail, *_) = evaluation.ablate(evaluation.prepare(history, UTC), "-body-date").judged
    assert mail.attributes.keys() == {"subject", "from", "to", "tocc", "length"}
    assert len(mail.bag.ids) == 1 + 3 + 6  # the subject, the sender and the length


@pytest.mark.parametrize(
    ("answers", "options", "cause"),
    [
        (lambda hour: False, [], "none of the 120 received messages has a reply"),
        (lambda hour: hour < 80, [], "too few to judge: you replied to 0 of the 38"),
        (lambda hour: hour > 80, [], "too few to judge.*first two thirds"),
        (lambda hour: True, ["--learner", "c45"], "no learner 'c45'"),
    ],
)
def test_what_cannot_be_judged_says_why(tmp_path, answers, options, cause):
    with pytest.raises(Failure, match=cause):
        evaluate(*mailbox(tmp_path, answers), *options)
