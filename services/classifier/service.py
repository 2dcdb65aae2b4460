"""The classifier as a service: each user's valet, fed from the log."""

import sqlalchemy as sql

from emailvalet.learning.filters.examples import Example
from emailvalet.learning.valet.reading import Reading
from emailvalet.runtime import ids
from emailvalet.runtime.memory import Memory
from emailvalet.runtime.retention import delete_some
from emailvalet.runtime.service import Batch, Runtime, Service
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.web import Problem, User
from emailvalet.schemas.api import Decision
from emailvalet.schemas.events import (
    AnyEvent,
    FilterCorrected,
    MailArrived,
    MessageLabelled,
    MessageScored,
    NoticeRaised,
    derive_id,
)
from emailvalet.services.classifier import filter_routes
from emailvalet.services.classifier.filter_cache import FilterCache
from emailvalet.services.classifier.filter_list import FilterList, NoSuchFilter
from emailvalet.services.classifier.records import Records
from emailvalet.services.classifier.tables import decisions
from emailvalet.services.classifier.valet import Valet

_MINE = (decisions.c.id == sql.bindparam("message")) & (decisions.c.user == sql.bindparam("owner"))
_DECISION = sql.select(*(decisions.c[name] for name in Decision.model_fields)).where(_MINE)


class Classifier(Service):
    name = "classifier"
    topics = ("mail", "labels")

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._valets = Memory(self.name, Valet)
        self._filters = FilterCache()
        filter_routes.add(self.routes, runtime.store)
        self.routes.get("/v1/decisions/{id}")(self.show_decision)

    def handle(self, tx: Transaction, batch: Batch) -> None:
        sieves = self._filters.sieves(tx, batch)
        records = Records(tx, [event for turn in batch.values() for event in turn.events])
        readings = {  # all first, which keeps each job in the CPU's caches
            event.id: Reading.of(event, account.profile)
            for account, events in batch.values()
            for event in events
            if isinstance(event, MailArrived)
        }
        for user, valet in self._valets.lend(tx, batch):
            account, events = batch[user]
            for event in events:
                match event:
                    case MailArrived(folder="inbox"):
                        scored, example = valet.decide(readings[event.id], account.profile)
                        if user in sieves:
                            sieves[user].apply(scored)
                        records.announce(scored, example)
                    case MailArrived():
                        records.announce_sent(valet.note_sent(readings[event.id]))
                    case MessageLabelled() if features := records.relabel(event):
                        valet.learn(event, features)
                    case FilterCorrected():
                        _correct(tx, event)
                        sieves |= self._filters.sieves(tx, [user])

    def salvage(self, tx: Transaction, event: AnyEvent) -> bool:
        """Silence must mean that nothing important came, so page what could not be scored."""
        if not isinstance(event, MailArrived) or event.folder != "inbox":
            return False
        fields = {name: value for name, value in event if name not in ("type", "folder")}
        unscored = MessageScored(**fields, score=0.5, action="notify", reasons=["it wasn't scored"])
        Records(tx).announce(unscored, None)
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


def _correct(tx: Transaction, event: FilterCorrected) -> None:
    try:
        FilterList(tx, event.user).file_under(event.filter, Example.of(event.message))
        text = f"Mail like that now matches {event.filter or 'no filter'}."
    except NoSuchFilter as error:
        text = f"Not corrected: {error}."
    cause = derive_id("corrected", event.id)
    tx.publish(NoticeRaised(id=cause, user=event.user, at=event.at, text=text, device=event.device))
