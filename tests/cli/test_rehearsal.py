import pytest

from emailvalet.cli.rehearsal import rehearse, teach
from emailvalet.learning.valet import context
from emailvalet.learning.valet.reading import read_all
from emailvalet.schemas.events import Sign
from emailvalet.schemas.message import Address
from emailvalet.services.classifier.valet import Valet
from emailvalet.services.feedback.ledger import Ledger
from tests.support.correspondence import DAY, PROFILE, User, answer, correspondence, mail

HISTORY = correspondence(300)
END = HISTORY[-1].at


def decisions(history, **options):
    events = rehearse(read_all(history, PROFILE), Valet(), Ledger(), PROFILE, **options)
    return [event for event in events if event.type == "message-scored"]


def imported(user, history):
    return list(teach(read_all(history, user.profile), user.valet, user.ledger, user.profile))


def score_from(user, who, at):
    return user.take(mail(at, Address(address=f"person{who}@example.net"))).score


def test_it_decides_exactly_as_the_live_wiring_does():
    live = [event for event in map(User().take, HISTORY) if event.type == "message-scored"]
    assert decisions(HISTORY) == live


def test_freezing_stops_learning_from_then_on_only():
    middle = HISTORY[len(HISTORY) // 2].at
    pairs = list(zip(decisions(HISTORY), decisions(HISTORY, frozen_at=middle), strict=True))
    assert all(live == frozen for live, frozen in pairs if live.at <= middle)
    assert pairs[-1][0].score != pairs[-1][1].score


@pytest.mark.parametrize("remembered", [context.MAX_POSTS, 50])
def test_importing_again_adds_only_what_is_new(monkeypatch, remembered):
    monkeypatch.setattr(context, "MAX_POSTS", remembered)
    unnamed = mail(END, message_id="")
    user = User()
    imported(user, [*HISTORY, unnamed])
    before = user.valet.snapshot(), user.ledger.snapshot()
    assert imported(user, [*HISTORY, unnamed]) == []
    assert (user.valet.snapshot(), user.ledger.snapshot()) == before
    new = mail(END + 1)
    assert imported(user, [*HISTORY, unnamed, new])[0].id == new.id


def test_older_history_teaches_a_live_user_and_undoes_nothing():
    user, now = User(mode="auto"), END + 100 * DAY
    dull = {"subject": "Raffle", "text": "Tickets on sale"}
    user.act(user.take(mail(now, **dull)), Sign.MINUS)
    user.take(waiting := mail(now + DAY, HISTORY[0].message.sender))
    assert not [event for event in imported(user, HISTORY) if event.type == "message-labelled"]
    assert score_from(user, 1, now + 2 * DAY) > 2 * score_from(user, 7, now + 2 * DAY)
    assert user.take(mail(now + 2 * DAY, **dull)).action == "hold"
    assert user.take(answer(waiting, now + 3 * DAY)).replied_to == [waiting.id]


def test_an_imported_reply_to_live_mail_is_handed_back_as_a_label():
    user, live = User(), mail()
    user.take(live)
    _, label = imported(user, [live, answer(live, live.at + 1)])
    assert (label.message, label.sign) == (live.id, Sign.REPLIED)
