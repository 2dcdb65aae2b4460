"""Drive a valet and a ledger over a mailbox, as the live services would have been driven."""

import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from emailvalet.learning.valet.context import MAX_POSTS
from emailvalet.learning.valet.reading import Reading
from emailvalet.schemas.events import MessageLabelled, MessageScored, UserWrote
from emailvalet.schemas.profile import Profile
from emailvalet.services.classifier.valet import Valet
from emailvalet.services.feedback.ledger import Ledger


def rehearse(
    history: Iterable[Reading],
    valet: Valet,
    ledger: Ledger,
    profile: Profile,
    frozen_at: float = math.inf,
) -> Iterator[MessageScored | UserWrote | MessageLabelled]:
    """Yield each decision and sent message, and any label for mail that was scored before.

    From `frozen_at` on no label is learned, though the valet still follows threads and senders.
    The journals are cleared along the way, so store snapshots afterwards.
    """
    examples: OrderedDict[str, bytes] = OrderedDict()
    for reading in history:
        mail = reading.mail
        event: MessageScored | UserWrote
        if mail.folder == "inbox":
            event, examples[mail.id] = valet.decide(reading, profile)
            if len(examples) > MAX_POSTS:  # the valet would no longer recognise a reply to it
                examples.popitem(last=False)
        else:
            event = valet.note_sent(reading)
        yield event
        for label in ledger.handle(event, profile):
            if label.message not in examples:
                yield label
            elif label.at < frozen_at:
                valet.learn(label, examples[label.message])
        valet.journal.clear()
        ledger.journal.clear()


def teach(
    history: Iterable[Reading], valet: Valet, ledger: Ledger, profile: Profile
) -> Iterator[MessageScored | UserWrote | MessageLabelled]:
    """`rehearse` for a user who may have met some of this mail, live or in an earlier import."""
    return rehearse((one for one in history if not valet.has_met(one.mail)), valet, ledger, profile)
