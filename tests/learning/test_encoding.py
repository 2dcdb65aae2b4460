import os
import subprocess
import sys
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emailvalet.learning.encoding import Bag, Field, Recency, attributes, encode, tokens
from emailvalet.learning.words import address_tokens, words
from emailvalet.schemas.message import Address
from tests.learning.invented import message

SUNDAY = datetime(2024, 3, 10, 9, 45)


def with_prefix(found, prefix):
    return {token.removeprefix(prefix) for token in found if token.startswith(prefix)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The 2 servers are FAILING!", ["server", "fail"]),
        ("don’t—ÉTÉ été", ["été", "été"]),
        ("会议通知", ["会议", "议通", "通知"]),
        ("x" * 31, []),
    ],
)
def test_words_are_lower_case_stems_without_stop_words(text, expected):
    assert words(text) == expected


def test_an_address_gives_the_tokens_of_the_papers_example():
    assert address_tokens("Ana Lee", "AL@cs.example.org") == [
        *("ana", "lee", "al@cs.example.org", "al", "cs.example.org", "example.org")
    ]


def test_fields_keep_their_tokens_apart():
    to, cc = [Address(address="bo@example.org")], [Address(address="cy@example.org")]
    found = tokens(message("Disks", "disk disk", to=to, cc=cc), SUNDAY)
    assert (found["disk"], found["subject:disk"], found["from:ana"]) == (2, 1, 1)
    assert {"to:bo", "tocc:bo", "tocc:cy", "dayname:sun", "daytype:weekend"} <= found.keys()
    assert "to:cy" not in found


def test_each_measure_is_before_or_after_every_mark():
    found = tokens(message(text="x" * 1500), SUNDAY, Recency(mail_from=400))
    assert with_prefix(found, "length:") == {">=512", ">=1024", "<2048", "<4096", "<8192", "<16384"}
    times, recent = with_prefix(found, "time:"), with_prefix(found, "lastmailfrom:")
    assert len(times) == 24 and {">=570", "<630"} <= times
    assert len(recent) == 13 and {">=5", "<10"} <= recent
    assert all(mark.startswith(">=") for mark in with_prefix(found, "lastmailto:"))


def test_ripper_gets_the_papers_ten_attributes():
    assert attributes(message("Disks", "full full", "a@example.org"), SUNDAY) == {
        "body": ("full",),
        "subject": ("disk",),
        "from": ("a@example.org", "a", "example.org"),
        "to": (),
        "tocc": (),
        "length": 9,
        "date": 10,
        "dayname": "sun",
        "day": 0,
        "daytype": "weekend",
    }


@given(st.text(), st.text(), st.text(), st.datetimes())
def test_the_quick_encoding_is_the_readable_one_hashed(subject, text, address, when):
    mail = message(subject, text, address, cc=[Address(name=subject, address=address)])
    stored = encode(mail, when).to_bytes()
    assert stored == Bag.of(tokens(mail, when)).to_bytes() == Bag.from_bytes(stored).to_bytes()


def test_ids_are_the_same_in_every_process():
    code = "from emailvalet.learning.encoding import Bag; print(Bag.of({'disk': 1}).ids)"
    seeded = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=seeded, text=True)
    assert printed.strip() == str(Bag.of({"disk": 1}).ids)


def test_a_field_can_be_left_out():
    bag = Bag.of({"disk": 1, "subject:disk": 2}).without([Field.BODY])
    assert bag.to_bytes() == Bag.of({"subject:disk": 2}).to_bytes()
