"""Invented mail, and one user whose valet and ledger are wired as the services wire them."""

import random
from itertools import count

from emailvalet.learning.valet.reading import Reading
from emailvalet.schemas.events import MailArrived, UserActed
from emailvalet.schemas.message import Address, Message
from emailvalet.schemas.profile import Profile
from emailvalet.services.classifier.valet import Valet
from emailvalet.services.feedback.ledger import Ledger

MINUTE, HOUR, DAY = 60, 3600, 86400
START = 1_700_000_000
ME = Address(name="Zoe Example", address="zoe@example.org")
ANA = Address(name="Ana Ruiz", address="ana@example.net")
TEAM = Address(address="team@example.org")
PROFILE = Profile(addresses=(ME.address,))
TOPICS = "budget garden roof visit invoice concert review server train paint lease menu".split()  # noqa: SIM905

_numbers = count()


def mail(at=START, sender=ANA, to=(ME,), subject="Lunch?", text="Are you free on Friday?", **more):
    ident = f"m{next(_numbers)}"
    more.setdefault("message_id", f"{ident}@example.org")
    message = Message(sender=sender, to=list(to), subject=subject, text=text, **more)
    folder = "sent" if sender == ME else "inbox"
    return MailArrived(id=ident, user="zoe", at=at, folder=folder, message=message)


def answer(to, at, sender=ME, text="Yes, gladly."):
    parent = to.message
    references = [*parent.references, parent.message_id]
    threading = {"in_reply_to": parent.message_id, "references": references}
    return mail(at, sender, [parent.sender], f"Re: {parent.subject}", text, **threading)


def correspondence(size, seed=0):
    """Twenty messages a day. Zoe mostly answers three of twelve people, some hours later."""
    chance, history, at = random.Random(seed), [], START
    for _ in range(size):
        at += round(chance.expovariate(20 / DAY)) + 1
        who = chance.randrange(12)
        sender = Address(name=f"Person{who}", address=f"person{who}@example.net")
        subject, text = (" ".join(chance.sample(TOPICS, words)) for words in (3, 8))
        history.append(last := mail(at, sender, [chance.choice([ME, TEAM])], subject, text))
        if chance.random() < (0.7 if who < 3 else 0.03):
            history.append(reply := answer(last, at + round(chance.expovariate(1 / 8 / HOUR)) + 1))
            if chance.random() < 0.3:
                history.append(answer(reply, reply.at + HOUR, sender, "Thanks."))
    return sorted(history, key=lambda one: one.at)


class User:
    def __init__(self, **settings):
        self.valet, self.ledger = Valet(), Ledger()
        self.profile = PROFILE.model_copy(update=settings)
        self.examples = {}

    def take(self, arrived):
        reading = Reading.of(arrived, self.profile)
        if arrived.folder == "sent":
            return self._pass_on(self.valet.note_sent(reading))
        scored, self.examples[arrived.id] = self.valet.decide(reading, self.profile)
        return self._pass_on(scored)

    def act(self, on, sign, after=MINUTE):
        ident = f"a{next(_numbers)}"
        self._pass_on(UserActed(id=ident, user="zoe", at=on.at + after, message=on.id, sign=sign))

    def _pass_on(self, event):
        for label in self.ledger.handle(event, self.profile):
            self.valet.learn(label, self.examples[label.message])
        return event
