import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emailvalet.services.pager_gateway.commands import HELP, Command, parse


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        ("R 12", ("read", 12)),
        ("  read   #12. ", ("read", 12)),
        ("r12", ("read", 12)),
        ("M", ("more",)),
        ("More\u00a012", ("more", 12)),
        ("A 12 on my  way\nBo", ("answer", 12, "on my  way\nBo")),
        ("answer 12: 10 minutes", ("answer", 12, "10 minutes")),
        ("+12", ("plus", 12)),
        ("\u2013 12", ("minus", 12)),
        ("why 12?", ("why", 12)),
        ("L", ("list",)),
        ("list 2", ("list", 2)),
        ("unmute 3", ("reset", 3)),
        ("F 3 outage notices", ("filter", 3, "outage notices")),
        ("snooze 2h", ("snooze", 7200)),
        ("SNOOZE 30 minutes", ("snooze", 1800)),
        ("snooze", ("snooze", 3600)),
        ("snooze off", ("snooze", 0)),
        ("All", ("all",)),
        ("auto", ("auto",)),
        ("?", ("help",)),
    ],
)
def test_commands(typed, command):
    assert parse(typed) == Command(*command)


@pytest.mark.parametrize(
    "typed",
    ["", "R", "A on my way", "A 12", "A 10:30 suits me", "A 2nd try", "snooze 2", "R " + "9" * 30],
)
def test_what_is_ambiguous_is_not_guessed(typed):
    assert parse(typed) is None


def test_no_word_that_carriers_reserve_is_a_command():
    reserved = "STOP STOPALL UNSUBSCRIBE CANCEL END QUIT REVOKE OPTOUT START YES UNSTOP HELP INFO"
    assert [word for word in reserved.split() if parse(word)] == []


def test_the_help_fits_the_pager():
    assert len(HELP) <= 8 and max(map(len, HELP)) <= 30


def near(*pieces):
    """Mostly one of these, since text at random is hardly ever a command."""
    return st.sampled_from(pieces) | st.sampled_from(pieces) | st.text(max_size=2)


@settings(max_examples=300)
@given(
    near(*"ramlf+-?", "why", "unvip", "snooze", "ſnooze"),
    near("", " 12", "#0", "²", " 9999999999"),
    near("", ".", " yes", ":1", "h", " mİn", " off", "\r\n"),
)
def test_anything_typed_is_a_whole_command_or_none_whatever_surrounds_it(verb, code, rest):
    command = parse(typed := verb + code + rest)
    assert parse(f"\ufeff {typed}\r\n") == command
    if command and command.verb in ("answer", "filter"):
        assert command.number is not None and command.text
