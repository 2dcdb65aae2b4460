"""The IMAP accounts that users have added, and how far each has been read."""

import secrets
import time
from contextlib import closing

from pydantic import BaseModel

from emailvalet.failure import Failure
from emailvalet.runtime.store import Transaction
from emailvalet.schemas.events import Folder
from emailvalet.schemas.mail_accounts import MailAccountInfo
from emailvalet.services.ingest.imap import Connection, Login, explaining
from emailvalet.services.ingest.tables import mail_accounts

MAX_ACCOUNTS = 10


class Bookmark(BaseModel):
    validity: int
    next_uid: int = 1
    first_new_uid: int
    """Mail before this one is history: it teaches, and is not paged. 0 while that is unknown."""


class Progress(BaseModel):
    bookmarks: dict[Folder, Bookmark] = {}
    watched: dict[int, tuple[str, list[str]]] = {}
    """For recent mail in the inbox, by UID: our id for it, and the flags already reported."""


def folders(connection: Connection) -> dict[Folder, str]:
    sent: dict[Folder, str] = {"sent": connection.sent_folder} if connection.sent_folder else {}
    return sent | {"inbox": "INBOX"}


def probe(login: Login, trusted: bool) -> Progress:
    """Try the login, and note where history ends."""
    with explaining(login), closing(Connection(login, trusted)) as connection:
        marks = {folder: connection.open(name) for folder, name in folders(connection).items()}
    return Progress(
        bookmarks={
            folder: Bookmark(validity=validity, first_new_uid=next_uid)
            for folder, (validity, next_uid) in marks.items()
        }
    )


def add(
    tx: Transaction, user: str, login: Login, trusted: bool, progress: Progress
) -> MailAccountInfo:
    """Adding an account again changes its login, and goes on from where it had got to."""
    known = of_user(tx, user)
    identity = (login.host.lower(), login.username)
    account = next((old.id for old in known if (old.host, old.username) == identity), None)
    sealed = tx.vault.seal(login.model_dump_json().encode())
    access = {"port": login.port, "trusted": trusted, "sealed": sealed, "problem": None}
    if account:
        same = mail_accounts.update().where(mail_accounts.c.id == account)
        tx.execute(same.values(**access, revision=mail_accounts.c.revision + 1))
    elif len(known) >= MAX_ACCOUNTS:
        raise Failure(f"a user may have {MAX_ACCOUNTS} mail accounts: remove one first")
    else:
        tx.add(
            mail_accounts,
            id=(account := secrets.token_hex(6)),
            user=user,
            host=identity[0],
            username=login.username,
            revision=1,
            checked=time.time(),
            progress=progress.model_dump(mode="json"),
            **access,
        )
    return next(info for info in of_user(tx, user) if info.id == account)


def of_user(tx: Transaction, user: str) -> list[MailAccountInfo]:
    rows = tx.execute(mail_accounts.select().where(mail_accounts.c.user == user).order_by("id"))
    return [MailAccountInfo(**row) for row in rows.mappings()]


def remove(tx: Transaction, user: str, account: str) -> bool:
    mine = (mail_accounts.c.user == user) & (mail_accounts.c.id == account)
    return account.isalnum() and tx.execute(mail_accounts.delete().where(mine)).rowcount > 0
