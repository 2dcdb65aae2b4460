"""Feedback as a service: each user's ledger, fed from the log and from REST."""

import secrets
import time
from typing import Annotated

from fastapi import Depends

from emailvalet.runtime import ids
from emailvalet.runtime.memory import Memory
from emailvalet.runtime.service import Batch, Runtime, Service
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.web import Problem, User, json_body, takes
from emailvalet.schemas.api import Accepted, Feedback
from emailvalet.schemas.events import MessageScored, Sign, UserActed, UserWrote
from emailvalet.services.feedback.ledger import Ledger


class FeedbackService(Service):
    name = "feedback"
    topics = ("decisions", "actions")
    is_urgent = False

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._ledgers = Memory(self.name, Ledger)
        self.routes.post("/v1/feedback", status_code=202, openapi_extra=takes(Feedback))(self.label)

    def handle(self, tx: Transaction, batch: Batch) -> None:
        for user, ledger in self._ledgers.lend(tx, batch):
            account, events = batch[user]
            for event in events:
                if isinstance(event, MessageScored | UserWrote | UserActed):
                    for label in ledger.handle(event, account.profile):
                        tx.publish(label)

    def forget(self) -> None:
        self._ledgers.forget()

    async def label(
        self, user: User, feedback: Annotated[Feedback, Depends(json_body(Feedback))]
    ) -> Accepted:
        """Say whether a message was wanted. This outweighs and corrects other signs."""
        if not ids.belongs_to(user, feedback.id):
            raise Problem(404, "not-found", "you have no message with that id")
        sign = Sign.PLUS if feedback.wanted else Sign.MINUS
        # A fresh id each time, since the user may change their mind and then change it back.
        cause = secrets.token_hex(12)
        await self.runtime.log.publish(
            UserActed(id=cause, user=user, at=time.time(), message=feedback.id, sign=sign)
        )
        return Accepted(id=feedback.id)
