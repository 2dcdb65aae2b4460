"""How fast replay is, and whether time and stored size stay flat as a mailbox grows.

EMAILVALET_CORPUS=DIR python -m benchmarks.replay
"""

import resource
import subprocess
import sys
import time
from itertools import islice

from benchmarks.prior import mailboxes, read, received
from emailvalet.cli.rehearsal import rehearse
from emailvalet.learning.valet.reading import read_all
from emailvalet.mail.mailbox import History
from emailvalet.schemas.message import Address
from emailvalet.schemas.profile import Profile
from emailvalet.services.classifier.valet import Valet
from emailvalet.services.feedback.ledger import Ledger
from tests.support.corpus import corpus, owner

BOX = "btrfs-a"
STRETCH, STRETCHES = 10_000, 10


def speed():
    inbox, sent = (corpus() / BOX / f"{name}.mbox" for name in ("inbox", "sent"))
    command = [sys.executable, "-m", "emailvalet", "replay", inbox, "--sent", sent]
    subprocess.check_output([*command, *(f"--me={address}" for address in owner(BOX))])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.process_time()
    with History(inbox, sent, owner(BOX)) as history:
        mail = list(history)
    parsed = time.process_time()
    profile = Profile(addresses=owner(BOX))
    for _ in rehearse(read_all(mail, profile), Valet(), Ledger(), profile):
        pass
    end = time.process_time()
    for part, seconds in {
        "the whole process": usage.ru_utime + usage.ru_stime,
        "without start-up": end - start,
        "reading alone": parsed - start,
        "scoring and learning alone": end - parsed,
    }.items():
        print(f"{BOX}, {part}: {len(mail) / seconds:,.0f} messages a CPU second")


def endless(histories, addresses):
    """The mailboxes end to end, again and again, with new ids, senders and subjects each time."""
    now = 1e9
    for lap in range(sys.maxsize):
        for history in histories:
            shift = now - history[0].at
            for mail in history:
                message, now = mail.message, mail.at + shift
                sender = message.sender.key
                changes = {
                    "message_id": f"{lap}{message.message_id}",
                    "in_reply_to": message.in_reply_to and f"{lap}{message.in_reply_to}",
                    "references": [f"{lap}{ident}" for ident in message.references],
                    "subject": f"{message.subject} {lap}",
                    "sender": Address(address=sender if sender in addresses else f"{lap}{sender}"),
                }
                renewed = message.model_copy(update=changes)
                yield mail.model_copy(
                    update={"id": f"{lap}{mail.id}", "at": now, "message": renewed}
                )


def growth():
    profile = Profile(addresses=[address for name in mailboxes() for address in owner(name)])
    stream = endless([read(name) for name in mailboxes()], profile.addresses)
    valet, ledger, total = Valet(), Ledger(), 0
    while total < STRETCH * STRETCHES:
        mail = list(islice(stream, STRETCH))
        total += len(received(mail))
        start = time.process_time()
        for _ in rehearse(read_all(mail, profile), valet, ledger, profile):
            pass
        scored = time.process_time()
        stored = valet.snapshot(), ledger.snapshot()
        saved = time.process_time()
        Valet.restore(stored[0], []), Ledger.restore(stored[1], [])
        print(
            f"{total:7,} received: {(scored - start) / STRETCH * 1e6:.0f} µs a message, "
            f"{sum(map(len, stored)) / 1e6:.1f} MB, saved in {(saved - scored) * 1e3:.0f} ms, "
            f"restored in {(time.process_time() - saved) * 1e3:.0f} ms"
        )


if __name__ == "__main__":
    speed()
    growth()
