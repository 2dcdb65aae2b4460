"""Turn what one user did, or didn't do, into labels."""

import heapq
import json
from collections import deque
from collections.abc import Iterable
from typing import Self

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
MAX_MESSAGES = 5000
HOUR = 3600.0
# The fitted wait is the time within which the user gave most of their recent signs.
DELAYS_KEPT = 50
DELAYS_NEEDED = 5
SHARE_AWAITED = 0.8
FIRST_WAIT, SHORTEST_WAIT, LONGEST_WAIT = 24 * HOUR, 2 * HOUR, 72 * HOUR

Change = tuple[str, Sign, Sign | None]  # a message, its new sign, and the one before


class Ledger:
    """The sign that each recent message stands at, and the messages that still await one.

    The wait for silence starts when the user is first active after a message arrived, so that
    someone back from a week away has the whole wait to catch up.
    """

    def __init__(self) -> None:
        self.journal: list[bytes] = []
        self._signs: dict[str, tuple[Sign, float]] = {}  # with the time given; oldest first
        self._waiting: dict[str, float | None] = {}  # since when; None until the user is active
        self._unseen: list[tuple[float, str]] = []  # a heap, by arrival
        self._seen: list[tuple[float, str]] = []  # a heap, by the start of the wait
        self._delays: deque[float] = deque(maxlen=DELAYS_KEPT)
        self._fitted_wait = FIRST_WAIT

    def handle(
        self, event: MessageScored | UserWrote | UserActed, profile: Profile
    ) -> list[MessageLabelled]:
        arrived, signs = None, []
        if isinstance(event, MessageScored):
            arrived = event.id
        elif isinstance(event, UserWrote):
            signs = [(message, Sign.REPLIED) for message in event.replied_to]
        elif event.message and event.sign:
            signs = [(event.message, event.sign)]
        entry = (event.at, arrived, signs, profile.silence_hours)
        self.journal.append(json.dumps(entry, separators=(",", ":")).encode())
        return [
            MessageLabelled(
                id=derive_id("label", event.type, event.id, message, sign),
                user=event.user,
                at=event.at,
                message=message,
                sign=sign,
                replaces=replaces,
            )
            for message, sign, replaces in self._apply(*entry)
        ]

    def snapshot(self) -> bytes:
        state = {
            "version": VERSION,
            "signs": self._signs,
            "waiting": self._waiting,
            "unseen": self._unseen,
            "seen": self._seen,
            "delays": list(self._delays),
        }
        return json.dumps(state, separators=(",", ":")).encode()

    @classmethod
    def restore(cls, snapshot: bytes | None, journal: Iterable[bytes]) -> Self:
        ledger = cls()
        if snapshot is not None:
            state = json.loads(snapshot)
            if state["version"] > VERSION:
                raise Failure("this user's feedback was stored by a newer EmailValet; upgrade")
            ledger._signs = {key: (Sign(sign), at) for key, (sign, at) in state["signs"].items()}
            ledger._waiting = state["waiting"]
            ledger._unseen = [(at, message) for at, message in state["unseen"]]
            ledger._seen = [(at, message) for at, message in state["seen"]]
            ledger._fit_wait(state["delays"])
        for entry in journal:
            at, arrived, signs, hours = json.loads(entry)
            ledger._apply(at, arrived, [(message, Sign(sign)) for message, sign in signs], hours)
        return ledger

    def _apply(
        self, at: float, arrived: str | None, signs: list[tuple[str, Sign]], hours: float | None
    ) -> list[Change]:
        if arrived:
            changes = self._await(arrived, at)
        else:
            changes = [
                change for message, sign in signs for change in self._sign(message, sign, at)
            ]
            self._start_waits(at)
        return changes + self._settle(at, hours * HOUR if hours else self._fitted_wait)

    def _await(self, message: str, at: float) -> list[Change]:
        if message in self._signs:  # the sign overtook the decision, so its label was ignored
            return [(message, self._signs[message][0], None)]
        if message not in self._waiting:
            self._waiting[message] = None
            heapq.heappush(self._unseen, (at, message))
        for queue in (self._unseen, self._seen):
            while len(queue) > MAX_MESSAGES:
                self._waiting.pop(heapq.heappop(queue)[1], None)
        return []

    def _start_waits(self, at: float) -> None:
        while self._unseen and self._unseen[0][0] <= at:
            _, message = heapq.heappop(self._unseen)
            if message in self._waiting:
                self._waiting[message] = at
                heapq.heappush(self._seen, (at, message))

    def _settle(self, now: float, wait: float) -> list[Change]:
        changes: list[Change] = []
        while self._seen and self._seen[0][0] + wait <= now:
            since, message = heapq.heappop(self._seen)
            if message in self._waiting:
                del self._waiting[message]
                self._record(message, Sign.SILENCE, since)
                changes.append((message, Sign.SILENCE, None))
        return changes

    def _sign(self, message: str, sign: Sign, at: float) -> list[Change]:
        old, since = self._signs.get(message, (None, at))
        if message in self._waiting:
            since = self._waiting.pop(message) or at
        if old is None or old is Sign.SILENCE:
            if not sign.explicit:
                self._fit_wait([at - since])
        elif not sign.explicit or (old.explicit and at < since):
            return []
        self._record(message, sign, at)
        return [] if sign is old else [(message, sign, old)]

    def _record(self, message: str, sign: Sign, at: float) -> None:
        self._signs.pop(message, None)
        self._signs[message] = sign, at
        if len(self._signs) > MAX_MESSAGES:
            del self._signs[next(iter(self._signs))]

    def _fit_wait(self, delays: list[float]) -> None:
        self._delays.extend(delays)
        if len(self._delays) >= DELAYS_NEEDED:
            usual = sorted(self._delays)[int(SHARE_AWAITED * len(self._delays))]
            self._fitted_wait = min(max(usual, SHORTEST_WAIT), LONGEST_WAIT)
