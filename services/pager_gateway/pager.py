"""One user's side of the gateway, for the length of one transaction."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from typing import Any, Literal

import sqlalchemy as sql
from pydantic import BaseModel
from pydantic_core import to_json

from emailvalet.runtime import accounts, devices
from emailvalet.runtime.accounts import Account
from emailvalet.runtime.among import among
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

_LOCK = sql.select(pagers).where(among(pagers.c.user, "users")).order_by("user").with_for_update()
_SAVE = pagers.update().where(pagers.c.user == sql.bindparam("owner"))
_THAT = (messages.c.user == sql.bindparam("owner")) & (messages.c.id == sql.bindparam("which"))
_DISMISS = messages.update().where(_THAT).values(waiting=False, due=None)
_CANCEL = (
    pages.update()
    .filter_by(user=sql.bindparam("owner"), status="waiting")
    .where(pages.c.code == sql.select(messages.c.code).where(_THAT).scalar_subquery())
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
        tx.change(_SAVE, owner=owner, state=to_json(state))


def screen_of(device: Device) -> Screen:
    return Screen(device.rows, device.columns, gsm=device.kind == "sms")


@contextmanager
def open_pagers(
    tx: Transaction, users: Mapping[str, Account], now: float, wake: Callable[[str], None]
) -> Iterator[dict[str, "Pager"]]:
    stored = dict(tx.execute(_LOCK, {"users": list(users)}).all())
    own = devices.of_users(tx, users)
    opened = {
        user: Pager(
            tx, account, State.model_validate_json(stored.get(user, b"{}")), own[user], now, wake
        )
        for user, account in users.items()
    }
    for user in sorted(users.keys() - stored):
        tx.add(pagers, user=user, state=b"{}")
    yield opened
    for user, pager in opened.items():
        if (state := to_json(pager.state)) != stored.get(user):
            tx.change(_SAVE, owner=user, state=state)


@contextmanager
def open_pager(
    tx: Transaction, user: str, now: float, wake: Callable[[str], None]
) -> Iterator["Pager"]:
    with open_pagers(tx, {user: accounts.get(tx, user)}, now, wake) as opened:
        yield opened[user]


class Pager:
    def __init__(
        self,
        tx: Transaction,
        account: Account,
        state: State,
        own: list[Device],
        now: float,
        wake: Callable[[str], None],
    ) -> None:
        self.tx = tx
        self.user = account.id
        self.profile = account.profile
        self.state = state
        self.now = now
        self._wake = wake
        self._woken: set[str] = set()
        today = datetime.fromtimestamp(now, self.profile.timezone).date()
        if state.day != today:
            state.day, state.paged_today = today, 0
        self.pushed = [device for device in own if device.enabled and device.kind != "console"]
        self.device = self.pushed[0] if self.pushed else devices.console(tx, self.user, own)
        self.screen = screen_of(self.device)
        # Any page may fall back to any device, so the lowest cap holds for all of them.
        caps = [self.profile.daily_cap, *(device.daily_cap for device in self.pushed)]
        self.cap = min(filter(None, caps), default=None)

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
        for statement in (_DISMISS, _CANCEL):
            self.tx.change(statement, owner=self.user, which=message)

    def switch_off(self, device: str) -> None:
        devices.switch(self.tx, device, enabled=False)
        self.pushed = [other for other in self.pushed if other.id != device]
