"""Send the user's answers, each at most once, and report on the device how it went."""

import re
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

import sqlalchemy as sql
from prometheus_client import Counter

from emailvalet.failure import Failure
from emailvalet.mail.compose import compose, deliverable
from emailvalet.mail.parse import parse
from emailvalet.runtime import devices, ids
from emailvalet.runtime.lanes import Lanes, record
from emailvalet.runtime.service import Runtime
from emailvalet.runtime.store import Row, Transaction
from emailvalet.schemas.events import DeviceReplied, MailArrived, derive_id
from emailvalet.schemas.message import Address, Message
from emailvalet.schemas.profile import Profile
from emailvalet.services.pager_gateway import layout, relay
from emailvalet.services.pager_gateway.pager import Pager, open_pager, screen_of
from emailvalet.services.pager_gateway.relay import NotSent
from emailvalet.services.pager_gateway.tables import answers

# The user is waiting to hear, so a relay gets seconds rather than hours.
ATTEMPTS = 3
ANSWERS = Counter("emailvalet_answers", "Answers from devices, by how they ended", ["outcome"])
for _outcome in ("sent", "failed", "unknown"):
    ANSWERS.labels(_outcome)


def write_answer(profile: Profile, original: Message, text: str, cause: str, at: float) -> bytes:
    """A reply like any mail program's, from the address that the message was sent to."""
    if not recipients(original):
        raise Failure("it has no address to answer")
    own = own_address(profile, original)
    earlier = original.references or [original.in_reply_to]
    references = [f"<{link}>" for link in (*earlier, original.message_id) if link]
    subject = original.subject
    return compose(
        Address(name=profile.full_name, address=own),
        recipients(original),
        subject if re.match(r"(?i)re\s?:", subject) else f"Re: {subject}".strip(),
        text,
        datetime.fromtimestamp(at, profile.timezone),
        {
            "Message-ID": f"<{cause}@{deliverable(own).rpartition('@')[2]}>",
            "In-Reply-To": original.message_id and f"<{original.message_id}>",
            "References": " ".join(references),
        },
    )


def own_address(profile: Profile, original: Message) -> str:
    named = (one.key for one in (*original.to, *original.cc) if one.key in profile.addresses)
    return next(named, profile.addresses[0])


def recipients(original: Message) -> list[Address]:
    """Just one, so that the confirmation can say exactly where the answer went."""
    return [one for one in (*original.reply_to, original.sender) if one.address][:1]


class Postman:
    def __init__(
        self, runtime: Runtime, owns: Callable[[str], bool], wake: Callable[[str], None]
    ) -> None:
        self._store = runtime.store
        self._relay = runtime.settings.smtp_relay
        self._owns = owns
        self._wake_courier = wake
        self.lanes = Lanes(self._due, self._post)

    def queue(
        self, pager: Pager, reply: DeviceReplied, code: int, original: Message, text: str
    ) -> None:
        if not self._relay:
            raise Failure(relay.NO_RELAY)
        answer = derive_id("answer", reply.id)
        content = write_answer(pager.profile, original, text, answer, pager.now)
        pager.tx.add(
            answers,
            id=answer,
            user=pager.user,
            device=reply.device,
            code=code,
            sender=deliverable(own_address(pager.profile, original)),
            recipients=[deliverable(one.address) for one in recipients(original)],
            content=content,
            is_sending=False,
            attempts=0,
            due=pager.now,
        )
        pager.tx.after_commit.append(partial(self.lanes.wake, answer))

    async def _due(self) -> list[str]:
        due = sql.select(answers.c.id, answers.c.user).where(answers.c.due <= time.time())
        rows = await self._store.read(lambda tx: tx.execute(due).all())
        return [answer for answer, user in rows if self._owns(user)]

    async def _post(self, answer: str) -> bool:
        if not (row := await self._store.write(partial(self._claim, answer))):
            return False
        failure = None
        try:
            await relay.send(self._relay, row.sender, row.recipients, row.content)
        except NotSent as error:
            failure = error
        await record(self._store, partial(self._settle, row, failure), "write")
        return False

    def _claim(self, answer: str, tx: Transaction) -> Row | None:
        """Marked before it is sent: after a crash, better to say so than to send it twice."""
        mine = (answers.c.id == answer) & (answers.c.due <= time.time())
        row = tx.execute(answers.select().where(mine).with_for_update()).first()
        if row and row.is_sending:
            self._settle(row, NotSent("the server stopped just then", may_have_gone=True), tx)
            return None
        lease = time.time() + relay.SECONDS + 5
        tx.execute(answers.update().where(mine).values(is_sending=True, due=lease))
        return row

    def _settle(self, row: Row, failure: NotSent | None, tx: Transaction) -> None:
        now = time.time()
        mine = answers.c.id == row.id
        if failure and failure.may_pass and row.attempts + 1 < ATTEMPTS:
            again = {"is_sending": False, "attempts": row.attempts + 1, "due": now + row.attempts}
            tx.execute(answers.update().where(mine).values(again))
            return
        if not tx.execute(answers.delete().where(mine)).rowcount:
            return
        if not failure:
            outcome, report = "sent", f"Answer sent to {row.recipients[0]}"
            message = parse(row.content)  # the classifier should know that the user has written
            sent = ids.of_message(row.user, "sent", message, row.content, now)
            tx.publish(MailArrived(id=sent, user=row.user, at=now, folder="sent", message=message))
        elif failure.may_have_gone:
            outcome, report = "unknown", f"Answer may not have been sent: {failure}."
        else:
            outcome, report = "failed", f"Answer not sent: {failure}."
        tx.after_commit.append(ANSWERS.labels(outcome).inc)
        with open_pager(tx, row.user, now, self._wake_courier) as pager:
            device = devices.get(tx, row.device) or pager.device
            mail = pager.find(row.code)
            sheet = layout.note(screen_of(device), f"#{row.code} {report}")
            message_id = mail.id if mail else ""
            pager.send(row.id, "reply", sheet, device=device, message=message_id, code=row.code)
