"""Each user's filters, ready to try on a message."""

from collections import OrderedDict
from collections.abc import Collection
from itertools import groupby
from operator import attrgetter

import sqlalchemy as sql

from emailvalet.learning.filters.matching import Adapted, Matcher
from emailvalet.runtime.among import among
from emailvalet.runtime.store import Transaction
from emailvalet.schemas.events import MessageScored
from emailvalet.services.classifier.filter_list import FilterList
from emailvalet.services.classifier.tables import filters

MAX_USERS = 500
RAISE = 5  # times the odds
EFFECTS = {"always": "always page", "never": "never page", "raise": "raised"}

_CURRENT = (
    sql.select(*filters.c["user", "revision", "name", "action", "may_silence"])
    .where(among(filters.c.user, "users"))
    .order_by(filters.c.user, filters.c.position, filters.c.id)
)


class Sieve:
    def __init__(self, tx: Transaction, user: str) -> None:
        rows = FilterList(tx, user).rows()
        rows = [row for row in rows if row.action != "never" or row.may_silence]
        self._verdicts = [(row.name, row.action) for row in rows]
        self._matcher = Matcher([Adapted.model_validate_json(row.adapted) for row in rows])

    def apply(self, scored: MessageScored) -> None:
        """Let the first filter that matches have its say."""
        tried = zip(self._verdicts, self._matcher.judge(scored.message), strict=True)
        name, action = next((verdict for verdict, is_match in tried if is_match), ("", None))
        if action == "raise":
            scored.score *= RAISE / (1 + (RAISE - 1) * scored.score)
        if action == "always" or (action == "raise" and scored.score >= 0.5):
            scored.action = "forward"
        elif action == "never":
            scored.action = "hold"
        if action:
            scored.reasons.insert(0, f'filter "{name}": {EFFECTS[action]}')


class FilterCache:
    """It goes by what the database says now, so a change from any process is seen at once."""

    def __init__(self) -> None:
        self._sieves: OrderedDict[object, Sieve] = OrderedDict()

    def sieves(self, tx: Transaction, users: Collection[str]) -> dict[str, Sieve]:
        """Of those users who have filters."""
        rows = tx.execute(_CURRENT, {"users": list(users)}).all()
        by_user = groupby(rows, attrgetter("user"))
        return {user: self._sieve(tx, user, tuple(key)) for user, key in by_user}

    def _sieve(self, tx: Transaction, user: str, key: object) -> Sieve:
        sieve = self._sieves[key] = self._sieves.get(key) or Sieve(tx, user)
        self._sieves.move_to_end(key)
        if len(self._sieves) > MAX_USERS:
            self._sieves.popitem(last=False)
        return sieve
