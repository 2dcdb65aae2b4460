"""What becomes of a page that was not delivered at once: it waits, moves on, or is given up."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sql

from emailvalet.runtime.store import Row
from emailvalet.services.pager_gateway import layout, rules
from emailvalet.services.pager_gateway.channels.base import Undelivered
from emailvalet.services.pager_gateway.pager import Pager, screen_of
from emailvalet.services.pager_gateway.tables import pages

ATTEMPTS_BEFORE_FALLBACK = 3
MAX_BACK_OFF_SECONDS = 300.0
MAX_ATTEMPTS = 300  # about a day
FRESH_SECONDS = 60.0


def may_be_untimely(page: Row, now: float) -> bool:
    """The rules have just judged a fresh page of mail, and a reply is never unwelcome."""
    is_late = page.attempts or now - page.at > FRESH_SECONDS
    return bool(page.kind == "notice" or (page.kind != "reply" and is_late))


def await_decent_hour(queue: Sequence[Row], pager: Pager) -> bool:
    """A device that comes back in the night must not wake the user with the evening's mail."""
    is_any_put_off = False
    for page in queue:
        mail = pager.find(page.code) if page.code else None
        case = replace(pager.situation(sender=mail.address if mail else ""), is_capped=False)
        rule, outcome = rules.judge(case)
        if rule in rules.DEFERRING:
            this = pages.update().where(pages.c.seq == page.seq, pages.c.due.is_not(None))
            pager.tx.execute(this.values(due=outcome.until))
            is_any_put_off = True
    return is_any_put_off


def put_off(page: Row, failure: Undelivered, pager: Pager) -> None:
    """The page goes to the back of the queue, in case the fault is its own."""
    tx = pager.tx
    waiting = (pages.c.device == page.device) & pages.c.due.is_not(None)
    attempts = page.attempts + 1
    back_off = min(2 ** (attempts - 1), MAX_BACK_OFF_SECONDS)
    again = pager.now + max(back_off, failure.retry_after)
    this = pages.update().where(waiting, pages.c.seq == page.seq)
    tx.execute(this.values(attempts=attempts, due=again))
    if failure.retry_after:
        tx.execute(pages.update().where(waiting, pages.c.due < again).values(due=again))
    if failure.is_gone:
        pager.switch_off(page.device)
    if failure.is_gone or failure.retry_after > 60 or attempts >= ATTEMPTS_BEFORE_FALLBACK:
        _fall_back(pager, page.device, waiting, again)
    if failure.is_gone:
        tx.execute(pages.update().where(waiting).values(status="failed", due=None))
    elif attempts >= MAX_ATTEMPTS:
        tx.execute(this.values(status="failed", due=None))


def _fall_back(pager: Pager, failing: str, waiting: sql.ColumnElement[bool], again: float) -> None:
    """Move a device's queue to the user's next device, laid out for that one's screen."""
    order = [device.id for device in pager.pushed]
    place = order.index(failing) + 1 if failing in order else 0
    if order in ([], [failing]):
        return
    successor = pager.pushed[place % len(order)]
    due = pager.now if place < len(order) else again  # all have failed: back off, and start over
    screen = screen_of(successor)
    for page in pager.tx.execute(pages.select().where(waiting, pages.c.kind != "reply")).all():
        if page.code and (message := pager.message(page.code)):
            sheet = layout.first_page(screen, page.code, message, page.kind == "forward")
        else:
            sheet = layout.note(screen, page.text)
        moved = {"device": successor.id, "due": due, **sheet._asdict()}
        pager.tx.execute(pages.update().where(pages.c.seq == page.seq).values(moved))
    pager.wake(successor.id)
