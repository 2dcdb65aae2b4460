"""Turn what one user did, or didn't do, into labels."""

import heapq
from collections.abc import Iterable
from typing import Self

from msgspec import Struct, field, msgpack

from emailvalet.failure import Failure
from emailvalet.schemas.events import (
    MessageLabelled,
    MessageScored,
    Sign,
    UserActed,
    UserWrote,
    derive_id,
)
from emailvalet.schemas.profile import Profile

VERSION = 1
MAX_MESSAGES = 5000  # of each kind: unseen, waiting and labelled
HOUR = 3600.0
# The fitted wait is the time within which the user gave most of their recent signs.
DELAYS_NEEDED, DELAYS_KEPT, SHARE_AWAITED = 5, 50, 0.8
FIRST_WAIT, SHORTEST_WAIT, LONGEST_WAIT = 24 * HOUR, 6 * HOUR, 72 * HOUR

Change = tuple[str, Sign, Sign | None]  # a message, its new sign, and the one before


class _Entry(Struct, array_like=True, gc=False):
    """A message arrived, or else the user was active, and perhaps gave a sign."""

    at: float
    silence_hours: float | None
    arrived: str | None = None
    messages: tuple[str, ...] = ()
    sign: Sign | None = None


class _Header(Struct, array_like=True):
    version: int = VERSION


class _State(_Header):
    # Each with the time of its sign, or for silence the start of the wait. Oldest first.
    signs: dict[str, tuple[Sign, float]] = field(default_factory=dict)
    waiting: dict[str, float | None] = field(default_factory=dict)  # since when, if at all
    unseen: list[tuple[float, str]] = field(default_factory=list)  # a heap, by arrival
    seen: list[tuple[float, str]] = field(default_factory=list)  # a heap, by start of the wait
    delays: list[float] = field(default_factory=list)
    fitted_wait: float = FIRST_WAIT


class Ledger:
    """The sign that each recent message stands at, and the messages that still await one.

    The wait for silence starts when the user is first active after a message arrived, so that
    someone back from a week away has the whole wait to catch up. It does no I/O and reads no
    clock. The caller stores `journal`, and then clears it.
    """

    def __init__(self) -> None:
        self.journal: list[bytes] = []
        self._state = _State()

    def handle(
        self, event: MessageScored | UserWrote | UserActed, profile: Profile
    ) -> list[MessageLabelled]:
        entry = _Entry(event.at, profile.silence_hours)
        if event.type == "message-scored":
            entry.arrived = event.id
        elif event.type == "user-wrote":
            entry.messages, entry.sign = tuple(event.replied_to), Sign.REPLIED
        elif event.message:
            entry.messages, entry.sign = (event.message,), event.sign
        self.journal.append(msgpack.encode(entry))
        return [
            MessageLabelled(
                id=derive_id(f"label {event.type} {event.id} {message} {sign}"),
                user=event.user,
                at=event.at,
                message=message,
                sign=sign,
                replaces=replaces,
            )
            for message, sign, replaces in self._apply(entry)
        ]

    def snapshot(self) -> bytes:
        return msgpack.encode(self._state)

    @classmethod
    def restore(cls, snapshot: bytes | None, journal: Iterable[bytes]) -> Self:
        ledger = cls()
        if snapshot is not None:
            if msgpack.decode(snapshot, type=_Header).version > VERSION:
                raise Failure("this user's feedback was stored by a newer EmailValet: upgrade")
            ledger._state = msgpack.decode(snapshot, type=_State)
        for entry in journal:
            ledger._apply(msgpack.decode(entry, type=_Entry))
        return ledger

    def _apply(self, entry: _Entry) -> list[Change]:
        if entry.arrived:
            changes = self._await(entry.arrived, entry.at)
        else:
            changes = []
            for message in entry.messages:
                changes += self._sign(message, entry.sign, entry.at) if entry.sign else []
            self._start_waits(entry.at)
        wait = entry.silence_hours * HOUR if entry.silence_hours else self._state.fitted_wait
        return changes + self._settle(entry.at, wait)

    def _await(self, message: str, at: float) -> list[Change]:
        state = self._state
        if message in state.signs:  # the sign overtook the decision, so its label was ignored
            return [(message, state.signs[message][0], None)]
        if message not in state.waiting:
            state.waiting[message] = None
            heapq.heappush(state.unseen, (at, message))
        for queue in (state.unseen, state.seen):
            while len(queue) > MAX_MESSAGES:
                state.waiting.pop(heapq.heappop(queue)[1], None)
        return []

    def _start_waits(self, at: float) -> None:
        state = self._state
        while state.unseen and state.unseen[0][0] <= at:
            _, message = heapq.heappop(state.unseen)
            if message in state.waiting:
                state.waiting[message] = at
                heapq.heappush(state.seen, (at, message))

    def _settle(self, now: float, wait: float) -> list[Change]:
        state = self._state
        changes: list[Change] = []
        while state.seen and now - state.seen[0][0] >= wait:
            since, message = heapq.heappop(state.seen)
            if message in state.waiting:
                del state.waiting[message]
                self._record(message, Sign.SILENCE, since)
                changes.append((message, Sign.SILENCE, None))
        return changes

    def _sign(self, message: str, sign: Sign, at: float) -> list[Change]:
        old, since = self._state.signs.get(message, (None, at))
        if message in self._state.waiting:
            since = self._state.waiting.pop(message) or at
        if old is None or old is Sign.SILENCE:
            if not sign.explicit:
                self._fit_wait(at - since)
        elif not sign.explicit or (old.explicit and at < since):
            return []
        self._record(message, sign, at)
        return [] if sign is old else [(message, sign, old)]

    def _record(self, message: str, sign: Sign, at: float) -> None:
        signs = self._state.signs
        signs.pop(message, None)
        signs[message] = sign, at
        if len(signs) > MAX_MESSAGES:
            self._state.signs = dict(list(signs.items())[MAX_MESSAGES // 10 :])

    def _fit_wait(self, delay: float) -> None:
        delays = self._state.delays = [*self._state.delays, delay][-DELAYS_KEPT:]
        if len(delays) >= DELAYS_NEEDED:
            usual = sorted(delays)[int(SHARE_AWAITED * len(delays))]
            self._state.fitted_wait = min(max(usual, SHORTEST_WAIT), LONGEST_WAIT)
