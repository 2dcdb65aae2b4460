import json
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from emailvalet.failure import Failure
from emailvalet.learning.filters.adapting import adapt
from emailvalet.learning.filters.describing import describe
from emailvalet.learning.filters.examples import Example
from emailvalet.learning.filters.matching import Matcher
from emailvalet.schemas.filter import MAX_FILE_BYTES, MAX_WORDS, Filter

MODEL = {
    "kind": "weights",
    "threshold": 1,
    "length_power": 0.5,
    "subject_factor": 2,
    "words": {"panne": 3, "été": 1.5},
}
FILE = {"format": "emailvalet-filter", "version": 1, "name": "Pannes", "learner": "valet"}
any_json = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def saved(model=(), **changes):
    return json.dumps(FILE | {"model": MODEL | dict(model)} | changes).encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_an_editor_saved_it(encoding):
    original = Filter.from_file(saved())
    text = original.to_file().decode().replace("\n", "\r\n")
    assert Filter.from_file(text.encode(encoding)) == original


def test_a_word_typed_by_hand_is_folded_as_mail_is():
    typed = saved({"words": {"Ｐanne ": 3, "E\u0301TÉ": 1.5}})
    assert Filter.from_file(typed) == Filter.from_file(saved())


def test_a_name_may_hold_a_joined_emoji():
    assert Filter.from_file(saved(name="👩\u200d💻")).name == "👩\u200d💻"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "JSON"),
        (b"\x80\x04pickle", "JSON"),
        (b"[" * 100_000, "JSON"),
        (b"[]", "not a filter file"),
        (b" " * (MAX_FILE_BYTES + 1), "at most 1 MB"),
        (saved(version=2), "upgrade"),
        (saved(name="\x1b[2J"), "name.*control character"),
        (saved(**{"run\n\x1b": "code"}), "not permitted"),
        (saved({"kind": "python"}), "kind"),
        (saved({"threshold": float("nan")}), "threshold"),
        (saved({"words": {"ana@example.org": 1}}), "1 to 30 letters"),
        (saved({"words": {chr(0x4E00 + n): 1 for n in range(MAX_WORDS + 1)}}), "at most 2000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_printable_line_with_the_cause(data, cause):
    with pytest.raises(Failure, match=cause) as refusal:
        Filter.from_file(data)
    assert str(refusal.value).isprintable()


@given(st.integers(0, len(saved())), st.integers(0, 3), st.binary(max_size=4))
def test_a_damaged_file_is_refused_in_one_line_or_survives_being_saved_again(place, cut, noise):
    try:
        read = Filter.from_file(saved()[:place] + noise + saved()[place + cut :])
    except Failure as refusal:
        assert str(refusal).isprintable()
    else:
        assert Filter.from_file(read.to_file()) == read


@example("words", {})
@example("words", {"panne": -1e30})
@example("threshold", -1e30)
@given(st.sampled_from([*FILE, *MODEL]), any_json)
def test_an_altered_file_is_refused_or_works(key, value):
    with suppress(Failure):
        read = Filter.from_file(saved({key: value}) if key in MODEL else saved(**{key: value}))
        mail = Example(frozenset(), frozenset(["panne"]))
        (verdict,) = Matcher([read]).matches(mail.bag)
        corrected = adapt(read, [(mail, not verdict)])
        assert Matcher([corrected]).matches(mail.bag) == [not verdict]
        assert all(line.isprintable() for line in describe(read))
