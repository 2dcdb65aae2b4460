"""`emailvalet import`"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emailvalet.cli.options import Data, Json, opened
from emailvalet.cli.progress import progress
from emailvalet.cli.replay import warn_of
from emailvalet.failure import Failure

if TYPE_CHECKING:
    from emailvalet.mail.mailbox import History
    from emailvalet.runtime.accounts import Account
    from emailvalet.runtime.store import Store

ATTEMPTS = 3


def import_history(
    inbox: Annotated[
        Path, typer.Argument(metavar="INBOX", help="An mbox, a Maildir or a folder of .eml files.")
    ],
    sent: Annotated[
        Path, typer.Option(metavar="MAILBOX", help="Their sent mail, or INBOX if it holds both.")
    ],
    user: Annotated[str, typer.Option(metavar="NAME", help="Whose model to teach.")],
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Teach a user's model from past mail. Nothing is paged, and no text is stored."""
    import json

    from emailvalet.mail.mailbox import History
    from emailvalet.runtime import accounts

    with opened(data) as store:
        with store.transaction(writes=False) as tx:
            account = accounts.named(tx, user)
        with History(inbox, sent, account.profile.addresses, account.id) as history:
            counts = _teach(store, account, history)
    facts = {name: counts[name] for name in ("received", "sent", "replies", "unreadable")}
    words = (
        "Learned from {received:,} received and {sent:,} sent messages, with {replies:,} replies."
    )
    print(json.dumps(facts) if as_json else words.format(**facts))


def _teach(store: "Store", account: "Account", history: "History") -> Counter[str]:
    """A server may be running, so hold no lock meanwhile, and start over if it got in between."""
    from emailvalet.cli.reader import Reader
    from emailvalet.cli.rehearsal import teach
    from emailvalet.runtime.memory import Memory
    from emailvalet.runtime.store import Conflict
    from emailvalet.services.classifier.valet import Valet
    from emailvalet.services.feedback.ledger import Ledger

    valets, ledgers = Memory("classifier", Valet), Memory("feedback", Ledger)
    for _ in range(ATTEMPTS):
        with store.transaction(writes=False) as tx:
            valet, ledger = valets.load(tx, account.id), ledgers.load(tx, account.id)
        counts, labels = Counter[str](), []
        with Reader(lambda: history, account.profile) as reader:
            mail = progress(reader, "Learning", reader.size)
            for event in teach(mail, valet.state, ledger.state, account.profile):
                if event.type == "message-labelled":  # for mail that the server has scored
                    labels.append(event)
                elif event.type == "user-wrote":
                    counts.update(sent=1, replies=bool(event.replied_to))
                else:
                    counts.update(received=1)
        try:
            with store.transaction() as tx:
                valets.replace(tx, account.id, valet)
                ledgers.replace(tx, account.id, ledger)
                for label in labels:
                    tx.publish(label)
        except Conflict:
            continue
        warn_of(reader.bad, reader.likely_owner)
        counts.update(unreadable=len(reader.bad))
        return counts
    raise Failure("new mail kept changing this user's model: import with the server stopped")
