import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack

from emailvalet.failure import Failure
from emailvalet.learning import INCREMENTAL
from emailvalet.learning.valet import context, model, personal, tallies
from emailvalet.learning.valet.prior import Prior
from emailvalet.learning.valet.reading import Reading
from emailvalet.schemas.events import Sign
from emailvalet.schemas.message import Address
from emailvalet.services.classifier.valet import Valet
from emailvalet.services.pager_gateway.screen import Screen
from tests.support.correspondence import (
    ANA,
    DAY,
    HOUR,
    ME,
    PROFILE,
    START,
    TEAM,
    TOPICS,
    User,
    answer,
    correspondence,
    mail,
)

ROBOT = {
    "sender": Address(name="Monitor", address="monitor@example.org"),
    "headers": {"auto-submitted": "auto-generated"},
}
LETTERS = [
    {},
    {"subject": "Notes", "text": "Here are the notes from today. " * 40},
    {"to": [TEAM], "subject": "[team] Office move", "text": "We move in May."},
    {"subject": "Disk full", "text": "98% used on db1", **ROBOT},
]


def seasoned(size=300, **settings):
    user, history = User(**settings), correspondence(size)
    decisions = [user.take(one) for one in history]
    return user, history[-1].at + HOUR, [one for one in decisions if one.type == "message-scored"]


def test_a_new_users_personal_mail_is_forwarded_and_outranks_bulk_and_list_mail():
    personal_mail = User(mode="auto").take(mail())
    assert personal_mail.action == "forward"
    for other in ({"headers": {"list-unsubscribe": "<https://example.org>"}}, {"to": [TEAM]}):
        assert User().take(mail(**other)).score < personal_mail.score


@pytest.mark.parametrize("letter", LETTERS)
@pytest.mark.parametrize("gap", [2, DAY])
def test_one_sign_moves_the_score_of_a_similar_message(letter, gap):
    def scores(sign):
        user = User()
        first = user.take(mail(**letter))
        if sign:
            user.act(first, sign, after=1)
        return first.score, user.take(mail(START + gap, **letter)).score

    (first, untaught), (_, minus), (_, read), (_, plus) = map(
        scores, (None, Sign.MINUS, Sign.READ, Sign.PLUS)
    )
    assert minus < min(first, untaught) <= max(first, untaught) < read < plus


@pytest.mark.parametrize(("mode", "action"), [("auto", "hold"), ("training", "notify")])
def test_mail_like_what_got_a_minus_is_not_forwarded_even_with_pages_to_spare(mode, action):
    user = User(mode=mode)
    user.act(user.take(mail()), Sign.MINUS)
    scored = user.take(mail(START + DAY))
    assert (scored.action, scored.reasons[0]) == (action, "like mail you marked -")


def test_one_minus_does_not_silence_a_sender_and_replies_wear_it_away():
    user = User(mode="auto")
    user.act(user.take(mail()), Sign.MINUS)
    other = mail(START + HOUR, subject="Tax forms", text="Did they reach you?")
    assert user.take(other).action == "forward"
    actions = []
    for day in range(1, 5):
        actions.append(user.take(again := mail(START + day * DAY)).action)
        user.take(answer(again, again.at + HOUR))
    assert (actions[0], actions[-1]) == ("hold", "forward")


def test_a_plus_takes_back_a_minus():
    user = User(mode="auto")
    first = user.take(mail())
    user.act(first, Sign.MINUS, after=1)
    user.act(first, Sign.PLUS, after=2)
    assert user.take(mail(START + HOUR)).score > first.score


def test_two_minuses_take_back_any_number_of_pluses():
    user = User(mode="auto")
    for hour, sign in enumerate([Sign.PLUS] * 100 + [Sign.MINUS] * 2):
        user.act(user.take(mail(START + hour * HOUR)), sign)
    assert user.take(mail(START + 5 * DAY)).action == "hold"


def test_twenty_labels_teach_what_replies_never_show_and_silence_does_not_undo_it():
    chance = random.Random(0)

    def robot(at, is_alert):
        host, used = chance.choice(TOPICS), chance.randrange(100)
        subject = f"Disk full on {host}" if is_alert else f"Daily report for {host}"
        text = "No space is left." if is_alert else "All checks have run."
        return mail(at, subject=f"[monitor] {subject}", text=f"{host}: {used}%. {text}", **ROBOT)

    history = correspondence(800)
    robots = [robot(START + n * DAY / 2, n % 2) for n in range(72)]
    user, seen = User(mode="auto", pages_per_day=5), []
    for one in sorted(history + robots, key=lambda one: one.at):
        scored = user.take(one)
        if one.message.sender == ROBOT["sender"]:
            if 20 <= len(seen) < 40:
                user.act(scored, Sign.PLUS if len(seen) % 2 else Sign.MINUS)
            seen.append(scored)
    assert {one.action for one in seen[10:20]} == {"hold"}
    assert all(one.action == "forward" and one.score > 0.5 for one in seen[41::2])
    assert all(one.action == "hold" and one.score < 0.02 for one in seen[40::2])


def test_replies_teach_whom_the_user_answers_even_when_the_mail_was_held():
    user, at, decisions = seasoned(mode="auto", pages_per_day=0.01)
    assert sum(one.action == "hold" for one in decisions) > 280
    liked, ignored = (
        user.take(mail(at, Address(name=f"Person{n}", address=f"person{n}@example.net")))
        for n in (1, 7)
    )
    assert liked.score > 3 * ignored.score
    assert any(reason.startswith("you answered") for reason in liked.reasons + ignored.reasons)


@pytest.mark.parametrize("budget", [2, 6])
def test_about_as_many_are_forwarded_as_the_budget_says(budget):
    _, at, decisions = seasoned(600, pages_per_day=budget)
    late = [one.action for one in decisions if one.at > at - 20 * DAY]
    assert late.count("forward") / 20 == pytest.approx(budget, rel=0.3)
    assert "hold" not in late


def test_sent_mail_names_every_copy_of_what_it_answers_and_counts_once():
    user = User()
    first, copy = mail(message_id="x@example.net"), mail(message_id="x@example.net", text="Hm?")
    user.take(first), user.take(copy), user.take(mail(message_id=""))
    reply = answer(first, START + HOUR)
    assert user.take(reply).replied_to == [first.id, copy.id]
    before = user.valet.snapshot()
    assert user.take(reply.model_copy(update={"id": "again"})).replied_to == [first.id, copy.id]
    assert user.valet.snapshot() == before
    assert user.take(mail(START + DAY, ME, [ANA])).replied_to == []


def test_the_author_behind_a_list_that_rewrites_from_gets_the_credit():
    def via(name, at):
        sender = Address(name=f"{name} via Team", address=TEAM.address)
        return mail(at, sender, [TEAM], reply_to=[Address(address=f"{name}@example.net")])

    def score_of(name):
        user = User()
        user.act(user.take(via("ana", START)), Sign.MINUS)
        return user.take(via(name, START + DAY)).score

    assert score_of("ana") < score_of("bo") / 2


@pytest.fixture
def small(monkeypatch):
    for module, limits in {
        context: {"MAX_POSTS": 40, "MAX_THREADS": 40, "MAX_PEOPLE": 8},
        tallies: {"MAX_KEYS": 150},
        personal: {"MAX_WEIGHTS": 100},
        model: {"PRUNE_EVERY": 8, "MAX_EXPERTS": 256},
    }.items():
        for name, limit in limits.items():
            monkeypatch.setattr(module, name, limit)


@pytest.mark.parametrize("cut", [None, 0, 90, 200])
def test_a_restored_valet_is_the_live_one(small, cut):
    user, history, snapshot = User(), correspondence(200), None
    for number, one in enumerate(history):
        if number == cut:
            snapshot = user.valet.snapshot()
            user.valet.journal.clear()
        user.profile = PROFILE.model_copy(update={"learner": "tfidf" if number % 9 else "valet"})
        scored = user.take(one)
        if number % 10 == 0 and one.folder == "inbox":
            user.act(scored, Sign.PLUS if number % 20 else Sign.MINUS)
    restored, last = Valet.restore(snapshot, user.valet.journal), mail(history[-1].at)
    assert restored.snapshot() == user.valet.snapshot()
    reading = Reading.of(last, PROFILE)
    assert restored.decide(reading, PROFILE) == user.valet.decide(reading, PROFILE)


def test_what_is_stored_stops_growing(small, monkeypatch):
    monkeypatch.setattr("emailvalet.learning.valet.budget.MAX_SCORES", 20)
    user, sizes = User(), []
    for number in range(600):
        word = "".join(random.Random(number).choices("bcdfghjklmnp", k=8))
        scored = user.take(mail(START + number, Address(address=f"{word}@{word}.org"), [ME], word))
        user.act(scored, Sign.PLUS if number % 2 else Sign.MINUS)
        sizes.append(len(user.valet.snapshot()))
    assert max(sizes[400:]) < 1.1 * max(sizes[:200])


def test_nothing_stored_holds_text_from_mail():
    user = User(learner="winnow")
    first = mail(subject="secretsubject", text="secrettext", message_id="secretid@example.net")
    user.act(user.take(first), Sign.PLUS)
    user.take(answer(first, START + HOUR, text="secretanswer"))
    stored = b"".join([user.valet.snapshot(), *user.valet.journal, *user.examples.values()])
    assert not any(word in stored.lower() for word in (b"secret", b"ruiz", b"example."))


def test_what_was_stored_under_another_prior_still_opens_and_learns():
    old = User()
    old.valet = Valet(Prior(["address.to", "text.length"], [[-1.0, 0, 0.5, [-2.0], [0.0]]]))
    first = old.take(mail())
    old.valet = Valet.restore(old.valet.snapshot(), [])
    old.act(first, Sign.MINUS)
    assert old.take(mail(START + DAY)).score < 0.02


def test_a_snapshot_from_a_newer_release_is_refused():
    with pytest.raises(Failure, match="newer EmailValet"):
        Valet.restore(msgpack.encode([99, "anything"]), [])


@pytest.mark.parametrize("learner", INCREMENTAL)
def test_another_learner_can_score_while_the_valet_goes_on_learning(learner):
    (user, at, theirs), (plain, _, own) = seasoned(150, learner=learner), seasoned(150)
    assert [one.score for one in theirs] != [one.score for one in own]
    liked, ignored = (
        [one.score for one in theirs[75:] if (one.message.sender.name in names) == side]
        for names in [("Person0", "Person1", "Person2")]
        for side in (True, False)
    )
    assert sum(liked) / len(liked) > sum(ignored) / len(ignored)
    user.profile = plain.profile
    assert user.take(mail(at)).score == pytest.approx(plain.take(mail(at)).score)


WORDS = st.text(max_size=30) | st.sampled_from(["界" * 8, "w" * 16, "Re: [1/2]", "A via B"])
ADDRESSES = st.builds(Address, name=WORDS, address=st.just("") | WORDS | st.just(ME.address))
ANY_MAIL = st.builds(
    mail,
    at=st.integers(0, 4_000_000_000),
    sender=ADDRESSES | st.just(ME),
    to=st.lists(ADDRESSES, max_size=3),
    subject=WORDS,
    text=WORDS,
    message_id=st.sampled_from(["", "a", "b"]),
    in_reply_to=st.sampled_from(["", "a", "b"]),
)


@settings(max_examples=60)
@given(st.lists(st.tuples(ANY_MAIL, st.sampled_from(list(Sign)[1:])), max_size=5))
def test_any_mail_in_any_order_gets_a_probability_and_reasons_that_fit(steps):
    user = User()
    for one, sign in steps + steps:
        one = one.model_copy(update={"id": mail().id})
        scored = user.take(one)
        if one.folder == "inbox":
            assert 0 < scored.score < 1
            assert 1 <= sum(len(Screen().fill(why, 0, 99)[0]) for why in scored.reasons) <= 7
            user.act(scored, sign)
