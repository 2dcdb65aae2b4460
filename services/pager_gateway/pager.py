"""One user's side of the gateway, for the length of one transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from typing import Any, Literal

import sqlalchemy as sql
from pydantic import BaseModel

from emailvalet.runtime import devices
from emailvalet.runtime.accounts import Account
from emailvalet.runtime.devices import Device
from emailvalet.runtime.store import Row, Transaction
from emailvalet.schemas.events import derive_id
from emailvalet.schemas.message import Message
from emailvalet.services.pager_gateway import layout
from emailvalet.services.pager_gateway.layout import Sheet
from emailvalet.services.pager_gateway.rules import Situation
from emailvalet.services.pager_gateway.screen import Screen
from emailvalet.services.pager_gateway.tables import answers, messages, pagers, pages, texts

PageKind = Literal["forward", "notify", "notice", "reply"]

_MINE = pagers.c.user == sql.bindparam("owner")
_LOCK = sql.select(pagers.c.state).where(_MINE).with_for_update()
_SAVE = pagers.update().where(_MINE)
_DISMISS = (
    messages.update()
    .filter_by(user=sql.bindparam("owner"), id=sql.bindparam("which"), waiting=True)
    .values(waiting=False, due=None)
    .returning(messages.c.code)
)
_CANCEL = (
    pages.update()
    .filter_by(user=sql.bindparam("owner"), code=sql.bindparam("which"), status="waiting")
    .where(pages.c.kind != "reply")
    .values(status="cancelled", due=None)
)


def _by_code(table: sql.Table) -> sql.Select[*tuple[Any, ...]]:
    return table.select().where(
        table.c.user == sql.bindparam("user"), table.c.code == sql.bindparam("code")
    )


_MESSAGE, _TEXT = _by_code(messages), _by_code(texts)


class State(BaseModel):
    last_code: int = 0
    snoozed_until: float = 0.0
    day: date = date.min
    paged_today: int = 0
    threads: dict[str, float] = {}
    """The Message-IDs in threads that were just paged, and until when they won't be again."""
    hinted: bool = False
    """The last thing that the user sent was not understood."""
    restored: float = 0.0
    wanted: int = 0
    advised: bool = False


def resume_from_backup(tx: Transaction, now: float, user: str | None = None) -> None:
    """What happened after the backup is unknown: send no answer again, and give no code again."""
    theirs = {"user": user} if user else {}
    tx.execute(answers.delete().filter_by(**theirs))
    kept = sql.select(messages.c.user, sql.func.count().label("kept")).group_by(messages.c.user)
    counts = {row.user: row.kept for row in tx.execute(kept)}
    for owner, stored in tx.execute(pagers.select().filter_by(**theirs)).all():
        state = State.model_validate_json(stored)
        state.restored = now
        state.last_code += max(1000, counts.get(owner, 0))
        tx.execute(_SAVE, {"owner": owner, "state": state.model_dump_json().encode()})


def screen_of(device: Device) -> Screen:
    return Screen(device.rows, device.columns, gsm=device.kind == "sms")


class Pager:
    def __init__(
        self, tx: Transaction, account: Account, now: float, wake: Callable[[str], None]
    ) -> None:
        self.tx = tx
        self.user = account.id
        self.profile = account.profile
        self.now = now
        self._wake = wake
        self._woken: set[str] = set()
        if not (stored := tx.execute(_LOCK, {"owner": self.user}).scalar()):
            tx.add(pagers, user=self.user, state=(stored := b"{}"))
        self.state = State.model_validate_json(stored)
        today = datetime.fromtimestamp(now, self.profile.timezone).date()
        if self.state.day != today:
            self.state.day, self.state.paged_today = today, 0
        self.devices = devices.of_user(tx, self.user)
        self.pushed = [d for d in self.devices if d.enabled and d.kind != "console"]
        self.device = self.pushed[0] if self.pushed else self._console()
        self.screen = screen_of(self.device)
        # Any page may fall back to any device, so the lowest cap holds for all of them.
        caps = [self.profile.daily_cap, *(device.daily_cap for device in self.pushed)]
        self.cap = min(filter(None, caps), default=None)

    @classmethod
    @contextmanager
    def open(
        cls, tx: Transaction, account: Account, now: float, wake: Callable[[str], None]
    ) -> Iterator["Pager"]:
        pager = cls(tx, account, now, wake)
        yield pager
        tx.execute(_SAVE, {"owner": account.id, "state": pager.state.model_dump_json().encode()})

    def situation(self, **of_message: Any) -> Situation:
        is_capped = self.cap is not None and self.state.paged_today >= self.cap
        return Situation(self.profile, self.now, self.state.snoozed_until, is_capped, **of_message)

    def send(
        self,
        cause: str,
        kind: PageKind,
        sheet: Sheet,
        *,
        message: str = "",
        code: int | None = None,
        device: Device | None = None,
        at: float | None = None,
    ) -> None:
        """Queue a page, which goes out after the commit. `cause` gives it a stable id."""
        device = device or self.device
        is_pushed = device.kind != "console"
        self.state.paged_today += kind != "reply"
        self.tx.add(
            pages,
            id=derive_id("page", cause),
            user=self.user,
            device=device.id,
            kind=kind,
            message=message,
            code=code,
            position=sheet.position,
            text=sheet.text,
            at=at or self.now,
            status="waiting" if is_pushed else "delivered",
            attempts=0,
            due=self.now if is_pushed else None,
        )
        if is_pushed:
            self.wake(device.id)

    def tell(self, cause: str, *paragraphs: str) -> None:
        self.send(cause, "notice", layout.note(self.screen, *paragraphs))

    def wake(self, device: str) -> None:
        if device not in self._woken:
            self._woken.add(device)
            self.tx.after_commit.append(partial(self._wake, device))

    def find(self, code: int) -> Row | None:
        return self.tx.execute(_MESSAGE, {"user": self.user, "code": code}).first()

    def message(self, code: int) -> Message | None:
        row = self.tx.execute(_TEXT, {"user": self.user, "code": code}).first()
        return Message.model_validate_json(row.message) if row else None

    def dismiss(self, message: str) -> None:
        """The user has dealt with it, here or elsewhere, so it is neither listed nor paged late."""
        if code := self.tx.execute(_DISMISS, {"owner": self.user, "which": message}).scalar():
            self.tx.execute(_CANCEL, {"owner": self.user, "which": code})

    def _console(self) -> Device:
        found = (device for device in self.devices if device.kind == "console")
        return next(found, None) or devices.console(self.tx, self.user)
