"""Invented mail on a few topics, for the learners' tests."""

import random
from datetime import UTC, datetime, timedelta

from emailvalet.learning.filters.examples import Example
from emailvalet.schemas.message import Address, Message

START = datetime(2024, 3, 4, 9, tzinfo=UTC)
TOPICS = {
    "outage": "outage server disk crash restart latency pager cluster reboot timeout",
    "garden": "tomato compost seedling trowel mulch pruning orchard tulip weeds greenhouse",
    "choir": "soprano rehearsal anthem tenor concert melody conductor hymn chord recital",
    "budget": "invoice ledger payroll forecast audit expense refund quarterly vendor receipt",
}
FILLER = "small large early late short plain quick usual whole recent"


def message(subject="", text="", sender="ana@example.org", **more):
    return Message(subject=subject, text=text, sender=Address(address=sender), **more)


def about(topic, count, seed=0, extra=""):
    chance, words = random.Random(f"{topic}{seed}"), TOPICS[topic].split()
    return [
        message(
            chance.choice(words),
            " ".join([*chance.sample(words, 5), *chance.sample(FILLER.split(), 4), extra]),
            f"{topic}@example.org",
        )
        for _ in range(count)
    ]


def labelled(matches, others):
    return [(Example.of(m), True) for m in matches] + [(Example.of(m), False) for m in others]


def write_mbox(path, messages, delay_minutes=0):
    """One message an hour. A `None` leaves its hour empty."""
    entries = []
    for hour, mail in enumerate(messages):
        at = START + timedelta(hours=hour, minutes=delay_minutes)
        if mail:
            entries.append(
                f"From {mail.sender.address} {at:%a %b %d %H:%M:%S %Y}\n"
                f"From: {mail.sender.address}\nSubject: {mail.subject}\n"
                f"Message-ID: <{hour}@{path.stem}.example.org>\n"
                + (f"In-Reply-To: <{mail.in_reply_to}>\n" if mail.in_reply_to else "")
                + f"\n{mail.text}\n\n"
            )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(entries), encoding="utf-8")
    return path
