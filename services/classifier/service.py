"""The classifier as a service: each user's valet, fed from the log."""

import time
from collections.abc import Sequence
from typing import get_args

import sqlalchemy as sql
from prometheus_client import Counter, Histogram

from emailvalet.learning.filters.examples import Example
from emailvalet.learning.valet.reading import Reading
from emailvalet.runtime import ids
from emailvalet.runtime.accounts import Account
from emailvalet.runtime.memory import Memory
from emailvalet.runtime.retention import delete_some
from emailvalet.runtime.service import Runtime, Service
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.web import Problem, User
from emailvalet.schemas.api import Decision
from emailvalet.schemas.events import (
    Action,
    AnyEvent,
    FilterCorrected,
    MailArrived,
    MessageLabelled,
    MessageScored,
    NoticeRaised,
    Sign,
    derive_id,
)
from emailvalet.services.classifier import filter_routes
from emailvalet.services.classifier.filter_cache import FilterCache
from emailvalet.services.classifier.filter_list import FilterList, NoSuchFilter
from emailvalet.services.classifier.tables import decisions
from emailvalet.services.classifier.valet import Valet

DECISIONS = Counter("emailvalet_decisions", "Received messages, by the model's advice", ["action"])
SCORES = Histogram("emailvalet_score", "Scores", buckets=[n / 10 for n in range(1, 11)])
LABELS = Counter(
    "emailvalet_labels",
    "Labels learned, by whether the mail was wanted and whether the model had forwarded it",
    ["sign", "wanted", "forwarded"],
)

# A series that starts at its first event hides that event from Prometheus's `increase`.
for _action in get_args(Action):
    DECISIONS.labels(_action)
_LABELS = {
    (sign, is_forwarded): LABELS.labels(sign, str(sign.wanted).lower(), str(is_forwarded).lower())
    for sign in Sign
    for is_forwarded in (False, True)
}

_MINE = (decisions.c.id == sql.bindparam("message")) & (decisions.c.user == sql.bindparam("owner"))
_DECISION = sql.select(*(decisions.c[name] for name in Decision.model_fields)).where(_MINE)
_RELABEL = (
    decisions.update()
    .where(_MINE, decisions.c.sign.is_distinct_from(sql.bindparam("label")))
    .values(sign=sql.bindparam("label"))
    .returning(decisions.c.example, decisions.c.action)
)


class Classifier(Service):
    name = "classifier"
    topics = ("mail", "labels")

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._valets = Memory(self.name, Valet)
        self._filters = FilterCache()
        filter_routes.add(self.routes, runtime.store)
        self.routes.get("/v1/decisions/{id}")(self.show_decision)

    def handle(self, tx: Transaction, account: Account, events: Sequence[AnyEvent]) -> None:
        sieve = self._filters.sieve(tx, account.id)
        with self._valets.open(tx, account.id) as valet:
            for event in events:
                match event:
                    case MailArrived(folder="inbox"):
                        scored, example = valet.decide(
                            Reading.of(event, account.profile), account.profile
                        )
                        if sieve:
                            sieve.apply(scored)
                        _announce(tx, scored, example)
                    case MailArrived():
                        tx.publish(valet.note_sent(Reading.of(event, account.profile)))
                        _store(tx, event, 0.0, "hold", ["you sent it"], None)
                    case MessageLabelled():
                        _learn(tx, valet, event)
                    case FilterCorrected():
                        _correct(tx, event)
                        sieve = self._filters.sieve(tx, account.id)

    def salvage(self, tx: Transaction, event: AnyEvent) -> bool:
        """Silence must mean that nothing important came, so page what could not be scored."""
        if not isinstance(event, MailArrived) or event.folder != "inbox":
            return False
        fields = {name: value for name, value in event if name not in ("type", "folder")}
        unscored = MessageScored(**fields, score=0.5, action="notify", reasons=["it wasn't scored"])
        _announce(tx, unscored, None)
        return True

    def forget(self) -> None:
        self._valets.forget()

    def expire(self, tx: Transaction, before: float) -> int:
        return delete_some(tx, decisions, decisions.c.stored < before)

    async def show_decision(self, user: User, id: str) -> Decision:
        """The model's view of a message. 404 until it is scored."""
        key = {"message": id, "owner": user}
        if ids.belongs_to(user, id) and (
            row := await self.runtime.store.read(lambda tx: tx.execute(_DECISION, key).first())
        ):
            return Decision(**row._asdict())
        raise Problem(404, "not-found", "you have no scored message with that id")


def _announce(tx: Transaction, scored: MessageScored, example: bytes | None) -> None:
    def count() -> None:
        DECISIONS.labels(scored.action).inc()
        SCORES.observe(scored.score)

    _store(tx, scored, scored.score, scored.action, scored.reasons, example)
    tx.publish(scored)
    tx.after_commit.append(count)


def _store(
    tx: Transaction,
    mail: AnyEvent,
    score: float,
    action: Action,
    reasons: list[str],
    example: bytes | None,
) -> None:
    tx.add(
        decisions,
        id=mail.id,
        user=mail.user,
        stored=time.time(),
        score=score,
        action=action,
        reasons=reasons,
        example=example,
    )


def _learn(tx: Transaction, valet: Valet, label: MessageLabelled) -> None:
    """A label that came before its message is sent again, so the first is safely dropped."""
    change = {"message": label.message, "owner": label.user, "label": label.sign.value}
    if (row := tx.execute(_RELABEL, change).first()) and row.example:
        valet.learn(label, row.example)
        tx.after_commit.append(_LABELS[label.sign, row.action == "forward"].inc)


def _correct(tx: Transaction, event: FilterCorrected) -> None:
    try:
        FilterList(tx, event.user).file_under(event.filter, Example.of(event.message))
        text = f"Mail like that now matches {event.filter or 'no filter'}."
    except NoSuchFilter as error:
        text = f"Not corrected: {error}."
    cause = derive_id("corrected", event.id)
    tx.publish(NoticeRaised(id=cause, user=event.user, at=event.at, text=text, device=event.device))
