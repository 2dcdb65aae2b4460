from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emailvalet.schemas.events import MessageScored, Sign, UserActed, UserWrote
from emailvalet.schemas.message import Message
from emailvalet.services.feedback import ledger as module
from emailvalet.services.feedback.ledger import Ledger
from tests.support.correspondence import HOUR, PROFILE, START

SILENCE, READ, REPLIED, PLUS, MINUS = Sign


class Desk:
    """Times are in hours, and each call gives its labels as (message, sign, replaces)."""

    def __init__(self, silence_hours=10):
        self.ledger, self.ids, self.numbers = Ledger(), [], count()
        self.profile = PROFILE.model_copy(update={"silence_hours": silence_hours})

    def scored(self, hour, message):
        decision = {"message": Message(), "score": 0.1, "action": "hold", "reasons": []}
        return self.handle(MessageScored, hour, id=message, **decision)

    def acted(self, hour, message=None, sign=None):
        return self.handle(UserActed, hour, id=f"a{next(self.numbers)}", message=message, sign=sign)

    def wrote(self, hour, *messages):
        return self.handle(UserWrote, hour, id=f"w{next(self.numbers)}", replied_to=messages)

    def handle(self, kind, hour, **fields):
        event = kind(user="zoe", at=START + hour * HOUR, **fields)
        labels = self.ledger.handle(event, self.profile)
        self.ids += [label.id for label in labels]
        return [(label.message, label.sign, label.replaces) for label in labels]


@pytest.fixture
def desk():
    desk = Desk()
    assert desk.scored(0, "m") == []
    return desk


def test_reading_on_and_answering_give_one_label(desk):
    assert desk.acted(1, "m", READ) == [("m", READ, None)]
    assert desk.acted(2, "m", READ) == desk.acted(3, "m", REPLIED) == desk.wrote(3, "m") == []
    assert desk.acted(100) == []


def test_plus_and_minus_outweigh_other_signs_and_the_latest_wins(desk):
    desk.acted(1, "m", READ)
    assert desk.acted(3, "m", MINUS) == [("m", MINUS, READ)]
    assert desk.wrote(4, "m") == desk.acted(5, "m", MINUS) == []
    assert desk.acted(4, "m", PLUS) == []  # it was overtaken on the way
    assert desk.acted(6, "m", PLUS) == [("m", PLUS, MINUS)]


def test_silence_needs_the_user_to_have_been_active(desk):
    assert desk.scored(500, "later") == []
    assert desk.acted(-1) == desk.scored(501, "still later") == []


def test_someone_back_from_a_week_away_has_the_whole_wait_to_catch_up(desk):
    desk.scored(24, "other")
    assert desk.acted(168) == []
    assert desk.wrote(177, "other") == [("other", REPLIED, None)]
    assert desk.scored(178, "new") == [("m", SILENCE, None)]


@pytest.mark.parametrize("sign", [READ, REPLIED, PLUS, MINUS])
def test_any_later_sign_corrects_silence(desk, sign):
    desk.wrote(1)
    assert desk.wrote(11) == [("m", SILENCE, None)]
    assert desk.acted(12, "m", sign) == [("m", sign, SILENCE)]


def test_a_sign_that_overtakes_its_decision_is_given_again_under_a_new_id():
    desk = Desk()
    assert desk.acted(1, "m", PLUS) == desk.scored(0, "m") == [("m", PLUS, None)]
    assert len(set(desk.ids)) == 2
    assert desk.acted(50) == desk.acted(100) == []


@pytest.mark.parametrize(("delay", "is_silent"), [(0.1, True), (50, False)])
def test_the_wait_is_fitted_to_how_soon_the_user_answers(delay, is_silent):
    desk = Desk(silence_hours=None)
    for hour in range(0, 1000, 100):
        desk.scored(hour, f"m{hour}")
        desk.acted(hour)
        desk.wrote(hour + delay, f"m{hour}")
    desk.scored(1000, "last")
    desk.acted(1000)
    assert bool(desk.acted(1012)) == is_silent
    assert desk.acted(1040) == []
    assert bool(desk.acted(1051)) != is_silent


def test_it_stays_bounded_and_still_labels_what_it_forgot(monkeypatch):
    monkeypatch.setattr(module, "MAX_MESSAGES", 20)
    desk, sizes = Desk(), []
    for hour in range(3000):
        desk.scored(hour, f"m{hour:04}")
        if hour % 100 < 50:
            desk.acted(hour)
        sizes.append(len(desk.ledger.snapshot()))
    assert max(sizes[2000:]) <= max(sizes[:1000])
    assert desk.acted(3000, "m0000", READ)[0] == ("m0000", READ, None)


STEPS = st.tuples(
    st.integers(0, 60), st.sampled_from("abcd"), st.sampled_from(["scored", None, *list(Sign)[1:]])
)


@settings(max_examples=150)
@given(st.lists(STEPS, max_size=30), st.integers(0, 30))
def test_in_any_order_labels_form_a_chain_and_a_restored_ledger_is_the_same(steps, cut):
    desk, signs, known, snapshot = Desk(), {}, set(), None
    for number, (hour, message, what) in enumerate(steps):
        if number == cut:
            snapshot = desk.ledger.snapshot()
            desk.ledger.journal.clear()
        is_new = what == "scored" and message not in known
        if is_new:
            known.add(message)
            signs.pop(message, None)  # the classifier ignored any label so far
            labels = desk.scored(hour, message)
        else:
            labels = desk.acted(hour, message, None if what == "scored" else what)
        for labelled, sign, replaces in labels:
            assert replaces == signs.get(labelled) != sign
            assert replaces in (None, SILENCE) or sign.explicit
            signs[labelled] = sign
    assert len(set(desk.ids)) == len(desk.ids)
    assert Ledger.restore(snapshot, desk.ledger.journal).snapshot() == desk.ledger.snapshot()
