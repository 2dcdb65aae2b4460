"""The figures behind the console's charts."""

from datetime import datetime

import pytest

from emailvalet.runtime import accounts
from emailvalet.schemas.profile import Profile
from emailvalet.services.pager_gateway import progress
from emailvalet.services.pager_gateway.tables import messages
from tests.console.visit import writing

# The time in UTC, the score, the model's advice, what was done, and the sign.
MAIL = (
    ("2027-02-01 12:00", 0.9, "forward", "forward", "read"),
    ("2027-03-08 22:30", 0.0, "hold", "hold", "plus"),
    ("2027-03-08 23:30", 0.004, "notify", "notify", "silence"),  # the 9th in Madrid
    ("2027-03-09 10:00", 0.5, "forward", "hold", None),
    ("2027-03-09 11:00", 1.0, "forward", "forward", "replied"),
)


def stamp(text):
    return datetime.fromisoformat(f"{text}Z").timestamp()


@pytest.fixture(params=["sqlite", "postgres"])
def report(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None
    profile = Profile(addresses=["a@example.org"], timezone="Europe/Madrid")
    with writing(tmp_path, url) as tx:
        for name in ("other", "mine"):
            account, _ = accounts.add(tx, name, profile)
            for code, (at, score, advice, action, sign) in enumerate(MAIL, 1):
                row = dict.fromkeys(("sender", "address", "subject", "rule"), "")
                row |= {"id": f"{name}{code}", "at": stamp(at), "reasons": [], "waiting": True}
                row |= {"score": score, "advice": advice, "action": action, "sign": sign}
                tx.add(messages, user=account.id, code=code, **row)
        yield lambda: progress.report(tx, account, stamp("2027-03-10 22:30"), 14)


def test_mail_is_counted_by_the_users_own_days_and_by_score(report):
    found = report()
    assert [list(day.model_dump(mode="json").values()) for day in found.days] == [
        ["2027-03-08", 1, 0, 0, 1, 0],
        ["2027-03-09", 3, 2, 2, 1, 1],
    ]
    bands = [(band.score, band.received, band.wanted) for band in found.bands]
    assert bands == [(1, 1, 1), (0.5, 1, 0), (0, 2, 1)]
    assert (found.span, found.cut) == (2, False)


def test_only_the_latest_mail_is_read_and_the_report_says_when_that_matters(report, monkeypatch):
    for most, cut in ((4, False), (2, True)):
        monkeypatch.setattr(progress, "MAX_MESSAGES", most)
        found = report()
        assert sum(day.received for day in found.days) == most
        assert sum(band.received for band in found.bands) == most
        assert found.cut is cut
