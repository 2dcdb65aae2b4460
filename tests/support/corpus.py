"""Real mail, from the folder that EMAILVALET_CORPUS names."""

import os
from pathlib import Path

from emailvalet.mail.mailbox import Mailbox
from tests.support.waiting import require


def corpus():
    folder = os.environ.get("EMAILVALET_CORPUS")
    return Path(require(folder, "set EMAILVALET_CORPUS to a folder of real mailboxes"))


def real_mail(name, folders=("inbox", "sent")):
    """The folder and bytes of each message, in the order in which they arrived."""
    found = []
    for folder in folders:
        with Mailbox(corpus() / name / f"{folder}.mbox") as box:
            found += [(at, folder, raw) for at, raw, _ in box]
            assert not box.bad
    return [(folder, raw) for _, folder, raw in sorted(found, key=lambda mail: mail[0])]


def owner(name):
    return (corpus() / name / "owner.txt").read_text().split()
