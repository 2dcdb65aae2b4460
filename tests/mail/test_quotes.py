import pytest
from hypothesis import given
from hypothesis import strategies as st

from emailvalet.mail.quotes import split


@pytest.mark.parametrize(
    ("body", "new"),
    [
        ("Yes.\n\nOn Monday, Ana wrote:\n> Lunch?", "Yes."),
        ("Yes.\nOn 2 Jan 2027, Ana Ruiz <\nana@example.net> wrote:\n\n> Lunch?", "Yes."),
        ("Yes.\nOn 2 Jan 2027, Ana Ruiz\n<ana@example.net>\nwrote:\n> Lunch?", "Yes."),
        ("Am 2.1.2027 schrieb Ana:\n> Essen?\nJa.\n> Wann?\nUm eins.", "Ja.\n\nUm eins."),
        ("Yes.\n-- \nBo\n555 0100", "Yes."),
        ("Yes.\n\nSent from my iPhone", "Yes."),
        ("Yes.\n-----Original Message-----\nFrom: Ana\nLunch?", "Yes."),
        ("Yes.\n\nFrom: Ana\nSent: Monday\nTo: Bo\n\nLunch?", "Yes."),
        ("Yes.\n\nDate: Monday\nSubject: Lunch\nFrom: Ana\n\nLunch?", "Yes."),
        ("From: here to there is far.\nDate night?", "From: here to there is far.\nDate night?"),
        ("Bring:\n- bread\n- wine", "Bring:\n- bread\n- wine"),
        ("The log says:\n> disk full", "The log says:"),
        ("Look\n--- Forwarded message ---\nFrom: Ana\nDate: Monday\nHi", None),
    ],
)
def test_new_text(body, new):
    assert split(body)[0] == (new or body)


LINES = [
    "",
    " ",
    "> old",
    ">",
    "-- ",
    "On 1 May A wrote:",
    "From: A",
    "Sent: now",
    "word",
    "_" * 32,
]


@given(st.lists(st.sampled_from(LINES) | st.text("ab> :", max_size=6), max_size=20))
def test_no_word_is_lost_or_made_up(lines):
    body = "\n".join(lines)
    assert sorted(" ".join(split(body)).split()) == sorted(body.split())
