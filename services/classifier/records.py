"""Each decision as it is stored, with the features that a label will later train on."""

import time
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, get_args

import sqlalchemy as sql
from prometheus_client import Counter, Histogram

from emailvalet.runtime.among import among
from emailvalet.runtime.store import Transaction
from emailvalet.schemas.events import (
    Action,
    AnyEvent,
    MessageLabelled,
    MessageScored,
    Sign,
    UserWrote,
)
from emailvalet.services.classifier.tables import decisions

DECISIONS = Counter("emailvalet_decisions", "Received messages, by the model's advice", ["action"])
SCORES = Histogram("emailvalet_score", "Scores", buckets=[n / 10 for n in range(1, 11)])
LABELS = Counter(
    "emailvalet_labels",
    "Labels learned, by whether the mail was wanted and whether the model had forwarded it",
    ["sign", "wanted", "forwarded"],
)

# A series that starts at its first event hides that event from Prometheus's `increase`.
_DECISIONS = {action: DECISIONS.labels(action) for action in get_args(Action)}
_LABELS = {
    (sign, is_forwarded): LABELS.labels(sign, str(sign.wanted).lower(), str(is_forwarded).lower())
    for sign in Sign
    for is_forwarded in (False, True)
}

_RECORDS = sql.select(*decisions.c["id", "user", "action", "sign", "example"]).where(
    among(decisions.c.id, "ids")
)
_RELABEL = decisions.update().where(decisions.c.id == sql.bindparam("message"))


class _Record(NamedTuple):
    action: Action
    sign: str | None
    example: bytes | None


class Records:
    """For one transaction, whose labels must be among `events`."""

    def __init__(self, tx: Transaction, events: Iterable[AnyEvent] = ()) -> None:
        self._tx = tx
        labelled = [event.message for event in events if isinstance(event, MessageLabelled)]
        rows = tx.execute(_RECORDS, {"ids": labelled}) if labelled else ()
        self._known = {(user, id): _Record(*rest) for id, user, *rest in rows}

    def announce(self, scored: MessageScored, example: bytes | None) -> None:
        self._known[scored.user, scored.id] = _Record(scored.action, None, example)
        self._store(scored, scored.score, scored.action, scored.reasons, example)
        self._tx.after_commit += (
            _DECISIONS[scored.action].inc,
            partial(SCORES.observe, scored.score),
        )

    def announce_sent(self, sent: UserWrote) -> None:
        self._store(sent, 0.0, "hold", ["you sent it"], None)

    def relabel(self, label: MessageLabelled) -> bytes | None:
        """The features to learn from, if any. A label that overtook its message is sent again."""
        record = self._known.get(key := (label.user, label.message))
        if not record or record.sign == label.sign:
            return None
        self._known[key] = record._replace(sign=label.sign)
        self._tx.change(_RELABEL, message=label.message, sign=label.sign.value)
        if record.example:
            self._tx.after_commit.append(_LABELS[label.sign, record.action == "forward"].inc)
        return record.example

    def _store(
        self,
        event: AnyEvent,
        score: float,
        action: Action,
        reasons: list[str],
        example: bytes | None,
    ) -> None:
        self._tx.publish(event)
        self._tx.add(
            decisions,
            id=event.id,
            user=event.user,
            stored=time.time(),
            score=score,
            action=action,
            reasons=reasons,
            example=example,
        )
