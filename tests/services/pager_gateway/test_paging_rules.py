"""The gateway's logic on a real store, with a clock that the test sets."""

import secrets
from contextlib import closing, contextmanager
from datetime import datetime, time
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emailvalet.runtime import accounts, devices
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Store
from emailvalet.schemas.events import DeviceReplied, MessageLabelled, MessageScored, Sign
from emailvalet.schemas.message import Address, Message
from emailvalet.schemas.profile import Profile
from emailvalet.services.pager_gateway import arrivals, progress, rules
from emailvalet.services.pager_gateway.conversation import Conversation
from emailvalet.services.pager_gateway.pager import open_pager
from emailvalet.services.pager_gateway.tables import pages

MADRID = ZoneInfo("Europe/Madrid")


class Desk:
    """Each action returns the pages that it caused."""

    def __init__(self, store):
        self._store = store
        self._shown = 0
        self.now = datetime(2027, 1, 4, 12, tzinfo=MADRID).timestamp()
        with store.transaction() as tx:
            profile = Profile(addresses=["me@example.org"], timezone=MADRID)
            self.user = accounts.add(tx, "me", profile)[0].id

    @contextmanager
    def pager(self):
        with (
            self._store.transaction() as tx,
            open_pager(tx, self.user, self.now, print) as pager,
        ):
            yield pager

    def new_pages(self):
        with self._store.transaction() as tx:
            texts = [row.text for row in tx.execute(pages.select().order_by(pages.c.seq))]
        new, self._shown = texts[self._shown :], len(texts)
        return new

    def set(self, **changes):
        with self._store.transaction() as tx:
            accounts.change(tx, self.user, changes)

    def mail(self, sender="ana@example.net", action="forward", score=0.5, **fields):
        message = Message(**{"sender": Address(address=sender), "subject": "Hi"} | fields)
        self.last = secrets.token_hex()
        facts = {"id": self.last, "user": self.user, "at": self.now, "reasons": ["a reason"]}
        with self.pager() as pager:
            arrivals.receive(
                pager, MessageScored(**facts, message=message, score=score, action=action)
            )
        return self.new_pages()

    def say(self, text):
        with self.pager() as pager:
            device = devices.console(pager.tx, self.user)
            facts = {"id": secrets.token_hex(), "user": self.user, "at": self.now}
            reply = DeviceReplied(**facts, device=device.id, text=text)
            Conversation(pager, device, reply, None).carry_out()
        [page] = self.new_pages()
        return page

    def at(self, day, hour, minute=0):
        self.now = datetime(2027, 1, day, hour, minute, tzinfo=MADRID).timestamp()
        with self.pager() as pager:
            arrivals.bring_up(pager)
        return self.new_pages()


@pytest.fixture
def desk(tmp_path):
    with closing(Store(Settings(data=tmp_path))) as store:
        yield Desk(store)


def codes(page):
    return [int(word[1:]) for word in page.split() if word.startswith("#")]


def test_held_mail_comes_in_the_digest_most_important_first_and_can_be_read_there(desk):
    for score in (0.1, 0.3, 0.2):
        assert desk.mail(action="hold", score=score, text="the text") == []
    assert desk.at(4, 16, 59) == []
    [digest] = desk.at(4, 17)
    assert digest.startswith("Digest: 3 held") and codes(digest) == [2, 3, 1]
    assert desk.at(5, 8) == []
    assert desk.say("R 3") == "the text\n[end of #3]"
    assert codes(desk.say("L")) == [2, 1]


def test_the_list_goes_on_over_several_screens(desk):
    for number in range(10):
        desk.mail(action="hold", score=number / 10)
    first = desk.say("L")
    assert first.startswith("10 waiting, more: L 2")
    assert codes(first) + codes(desk.say("L 2")) == list(range(10, 0, -1))


def test_vip_and_mute_beat_the_model_and_can_be_undone(desk):
    desk.mail()
    assert "Never paging" in desk.say("MUTE 1")
    assert desk.mail() == []
    assert desk.say("WHY 2") == "#2 50%, sender is muted\na reason"
    assert "Always paging" in desk.say("VIP 1")
    assert len(desk.mail("ANA@example.net", action="hold")) == 1
    desk.say("UNVIP 1")
    assert desk.mail(action="hold") == []


def test_the_closer_of_two_rules_wins_and_a_domain_covers_its_subdomains(desk):
    desk.set(mute=["@Example.net"], vip=["ana@example.net"])
    senders = ["ana@example.net", "bo@example.net", "bo@lists.example.net", "bo@myexample.net"]
    assert [len(desk.mail(sender)) for sender in senders] == [1, 0, 0, 1]


def test_muting_a_writer_on_a_list_that_rewrites_from_mutes_only_that_writer(desk):
    def post(name):
        sender = Address(name=f"{name} via Gardeners", address="list@example.org")
        message = Message(
            sender=sender,
            reply_to=[Address(address=f"{name}@example.net")],
            headers={"list-id": "g"},
        )
        return arrivals.author(message)

    assert (post("ana"), post("bo")) == ("ana@example.net", "bo@example.net")


def test_quiet_hours_are_the_users_and_only_a_vip_breaks_them(desk):
    desk.set(quiet_hours=["22:00", "07:00"], vip=["boss@example.net"])
    desk.at(4, 23)
    assert desk.mail(text="late") == []
    assert len(desk.mail("boss@example.net")) == 1
    assert "quiet hours" in desk.say("WHY 1")
    assert desk.at(5, 6, 59) == []
    assert desk.at(5, 7) == ["#1 ana@example.net\nHi\nlate"]


def test_a_digest_waits_for_the_end_of_quiet_hours(desk):
    desk.set(quiet_hours=["16:00", "18:00"])
    desk.mail(action="hold")
    assert desk.at(4, 17) == []
    assert len(desk.at(4, 18)) == 1


def test_snooze_pauses_everything_until_it_ends_or_is_ended(desk):
    desk.set(vip=["ana@example.net"])
    assert "Mon 04 Jan 14:00" in desk.say("SNOOZE 2h")
    assert desk.mail() == desk.mail() == desk.at(4, 13) == []
    desk.say("SNOOZE OFF")
    assert codes(*desk.at(4, 13, 1)) == [2, 1]


def test_ending_a_snooze_releases_what_other_rules_had_held_into_it(desk):
    desk.mail(action="hold")
    desk.say("SNOOZE 7d")
    assert desk.at(4, 17) == []
    desk.say("SNOOZE OFF")
    assert len(desk.at(4, 17, 1)) == 1


def test_mail_dealt_with_elsewhere_is_not_paged_late(desk):
    desk.say("SNOOZE 1h")
    desk.mail()
    with desk.pager() as pager:
        pager.dismiss(desk.last)
    assert desk.at(4, 14) == []


def test_a_storm_stops_at_the_daily_cap_and_the_rest_comes_next_morning(desk):
    desk.set(daily_cap=3, vip=["example.net"])
    storm = [page for _ in range(20) for page in desk.mail()]
    assert len(storm) == 4 and "today's cap" in storm[-1]
    assert desk.at(4, 17) == desk.at(5, 0, 1) == []
    assert desk.at(5, 8)[0].startswith("Digest: 17 held")


def test_a_burst_in_one_thread_becomes_one_page(desk):
    desk.say("AUTO")
    burst = [desk.mail(message_id=f"m{n}", in_reply_to=f"m{n - 1}") for n in range(1, 6)]
    assert list(map(len, burst)) == [1, 0, 0, 0, 0]
    assert len(desk.mail(message_id="other")) == 1
    assert sorted(codes(*desk.at(4, 12, 5))) == [2, 3, 4, 5]


def test_a_thread_that_the_user_is_following_is_no_burst(desk):
    desk.say("AUTO")
    desk.mail(message_id="a")
    desk.say("R 1")
    assert len(desk.mail(message_id="b", in_reply_to="a")) == 1


def test_more_goes_on_from_the_last_screen_and_read_starts_again(desk):
    words = [f"w{number}" for number in range(200)]
    screens = desk.mail(text=" ".join(words))
    while "end of" not in screens[-1]:
        screens.append(desk.say("M"))
    assert [word for word in " ".join(screens).split() if word[0] == "w"] == words
    assert desk.say("R 1").startswith("w0 w1")


def test_auto_mode_is_offered_once_when_there_is_evidence(desk):
    offers = []
    for number in range(60):
        desk.now += 4 * 3600
        desk.mail(action="notify")
        desk.mail(action="forward")
        facts = {"id": str(number), "user": desk.user, "at": desk.now}
        with desk.pager() as pager:
            progress.note_label(pager, MessageLabelled(**facts, message=desk.last, sign=Sign.READ))
            progress.offer_auto_mode(pager)
        offers += desk.new_pages()
    [offer] = offers
    assert "6 pages a day, not 13, with 20 of the 20" in " ".join(offer.split())


@given(st.integers(1_790_000_000, 1_830_000_000), st.times(), st.timezones())
def test_the_next_time_is_ahead_and_within_about_a_day(now, clock, zone):
    profile = Profile(addresses=["me@example.org"], timezone=zone)
    assert 0 < rules.next_time(profile, now, [clock]) - now <= 26 * 3600


def test_a_daily_time_comes_once_on_the_night_that_summer_time_ends():
    profile = Profile(addresses=["me@example.org"], timezone=MADRID)
    evening = datetime(2027, 10, 30, 23, tzinfo=MADRID).timestamp()
    assert rules.next_time(profile, evening, [time(7)]) - evening == 9 * 3600


def test_an_hour_may_be_typed_with_one_digit():
    profile = Profile(addresses=["me@example.org"], quiet_hours=["22:30", "7:00"])
    assert profile.quiet_hours == (time(22, 30), time(7))
