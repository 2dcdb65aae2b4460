"""How well the valet is doing for a user, by the labels so far."""

from datetime import datetime, time, timedelta

import sqlalchemy as sql

from emailvalet.runtime.accounts import Account
from emailvalet.runtime.store import Transaction
from emailvalet.schemas.api import Day, Progress, ScoreBand
from emailvalet.schemas.events import MessageLabelled, Sign
from emailvalet.services.pager_gateway.pager import Pager
from emailvalet.services.pager_gateway.tables import messages

BANDS = 100
# A report reads no more than these, the latest, because other users' mail waits meanwhile.
MAX_MESSAGES = 10_000
# Auto mode is offered once, after this many wanted messages and this many days of mail.
WANTED_FOR_ADVICE = 20
DAYS_FOR_ADVICE = 3

_WANTED = sql.or_(*(messages.c.sign == sign.value for sign in Sign if sign.wanted))
_ADVISED = messages.c.advice == "forward"


def _count(condition: sql.ColumnElement[bool]) -> sql.ColumnElement[int]:
    return sql.func.count().filter(condition)


_DAY = (
    sql.func.count().label("received"),
    _count(messages.c.action != "hold").label("paged"),
    _count(_ADVISED).label("advised"),
    _count(_WANTED).label("wanted"),
    _count(_WANTED & _ADVISED).label("caught"),
)


def report(tx: Transaction, account: Account, now: float, days: int) -> Progress:
    zone = account.profile.timezone
    today = datetime.fromtimestamp(now, zone).date()
    dates = [today - timedelta(back) for back in reversed(range(days))]
    starts = [datetime.combine(day, time(0), zone).timestamp() for day in dates]
    mine = messages.c.user == account.id
    newest_first = sql.select(messages.c.code, messages.c.at).order_by(messages.c.code.desc())
    left_out = tx.execute(newest_first.where(mine).offset(MAX_MESSAGES).limit(1)).first()
    recent = mine & (messages.c.code > (left_out.code if left_out else 0))
    recent &= messages.c.at >= starts[0]
    later_first = reversed(list(enumerate(starts)))
    day = sql.case(*((messages.c.at >= start, n) for n, start in later_first)).label("day")
    by_day = sql.select(day, sql.func.min(messages.c.at).label("first"), *_DAY).where(recent)
    rows = tx.execute(by_day.group_by("day").order_by("day")).mappings().all()
    return Progress(
        days=[Day(**{**row, "day": dates[row["day"]]}) for row in rows],
        bands=_bands(tx, recent),
        span=max(1, (now - rows[0]["first"]) / 86_400) if rows else 1,
        cut=bool(left_out and left_out.at >= starts[0]),
    )


def _bands(tx: Transaction, among: sql.ColumnElement[bool]) -> list[ScoreBand]:
    # The floor: SQLite may lack that function, and the two databases round an exact half apart.
    band = sql.func.round(messages.c.score * BANDS - 0.499999).label("band")
    by_band = sql.select(band, sql.func.count(), _count(_WANTED)).where(among).group_by("band")
    return [
        ScoreBand(score=abs(n) / BANDS, received=received, wanted=wanted)
        for n, received, wanted in tx.execute(by_band.order_by(sql.desc("band")))
    ]


def note_label(pager: Pager, label: MessageLabelled) -> None:
    pager.tx.change(_LABEL, owner=pager.user, message=label.message, sign=label.sign.value)
    pager.state.wanted += label.sign.wanted


_LABEL = messages.update().where(
    messages.c.user == sql.bindparam("owner"), messages.c.id == sql.bindparam("message")
)


def offer_auto_mode(pager: Pager) -> None:
    """Say what it would have done, and leave the choice to the user."""
    state = pager.state
    if state.advised or state.wanted < WANTED_FOR_ADVICE or pager.profile.mode == "auto":
        return
    state.wanted = WANTED_FOR_ADVICE // 2  # if it is too soon, look again after some more
    mine = messages.c.user == pager.user
    oldest = sql.select(messages.c.at).where(mine).order_by(messages.c.code).limit(1)
    days = (pager.now - (pager.tx.execute(oldest).scalar() or pager.now)) / 86_400
    if days < DAYS_FOR_ADVICE:
        return
    received, _, advised, wanted, caught = pager.tx.execute(sql.select(*_DAY).where(mine)).one()
    if wanted >= WANTED_FOR_ADVICE:
        state.advised = True
        pager.tell(
            f"advice {pager.user}",
            f"Auto mode would have sent {advised / days:.0f} pages a day, not"
            f" {received / days:.0f}, with {caught} of the {wanted} messages that you wanted.",
            "The rest goes in a digest.",
            "Reply AUTO to switch.",
        )
