"""Watch one IMAP account: publish its new mail, and what the user does with it elsewhere.

Progress is saved only after the mail is on the log, and ids come from content, so whatever
happens, nothing is missed and a repeat is dropped.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import NamedTuple, TypeVar

from emailvalet.failure import Failure
from emailvalet.mail.parse import MAX_BYTES, Unreadable, parse_headers
from emailvalet.runtime.service import Runtime
from emailvalet.runtime.store import Outage, Row
from emailvalet.runtime.telemetry import note
from emailvalet.schemas.events import Folder, NoticeRaised, Sign, UserActed, derive_id
from emailvalet.services.ingest.imap import Connection, Content, Listing, Login, Refusal, explaining
from emailvalet.services.ingest.intake import Intake, read
from emailvalet.services.ingest.mail_accounts import Bookmark, Progress, folders
from emailvalet.services.ingest.tables import mail_accounts

T = TypeVar("T")
HISTORY, HISTORY_BYTES = 5000, 500 * 1024 * 1024  # Gmail locks an account past 2,500 MB a day
WATCHED = 300
CHUNK, CHUNK_BYTES = 100, 8 * 1024 * 1024
# IDLE can die silently and covers one folder, so everything is looked at this often.
SCAN_SECONDS = 60.0
# Mail from this long before the last good check was moved or copied here: it is not news.
STALE_SECONDS = 86_400.0
# An outage is reported to the user once it has lasted this long. A refusal is reported at once.
PATIENCE_SECONDS = 600.0
RETRY_SECONDS, REFUSED_RETRY_SECONDS = 60.0, 600.0

SIGNS = {"seen": None, "answered": Sign.REPLIED, "flagged": Sign.PLUS}


class Found(NamedTuple):
    folder: Folder
    listing: Listing


class Watcher:
    def __init__(self, runtime: Runtime, intake: Intake, row: Row) -> None:
        self._runtime = runtime
        self._intake = intake
        self._account = row
        self._login = Login.model_validate_json(runtime.store.vault.unseal(row.sealed))
        self._progress = Progress.model_validate(row.progress)
        self._checked: float = row.checked
        self._failing_since: float | None = row.failing_since
        self._thread = ThreadPoolExecutor(1)

    async def run(self) -> None:
        """Until the connection fails, and then for as long as it is wise to stay away."""
        connection = None
        try:
            connection = await self._call(Connection, self._login, self._account.trusted)
            while True:
                if not await self._scan(connection):
                    # Opening the inbox again here would hide what changed during the scan.
                    await self._call(connection.wait, SCAN_SECONDS)
        except Outage:
            raise
        except Failure as failure:
            pause = await self._report(failure)
        finally:
            if connection:
                connection.close()
            self._thread.shutdown(wait=False)
        await asyncio.sleep(pause)

    async def _call(self, blocking: Callable[..., T], *arguments: object) -> T:
        with explaining(self._login):
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._thread, blocking, *arguments)

    async def _scan(self, connection: Connection) -> bool:
        """Say whether there was mail. That takes time, in which more may have happened."""
        started, before = time.time(), self._progress.model_dump()
        found: list[Found] = []
        for folder, name in folders(connection).items():
            listed = await self._call(self._list, connection, folder, name)
            found += (Found(folder, listing) for listing in listed)
        # The inbox is open now. Received and sent mail go in the order in which they happened.
        flags = await self._call(connection.flags, list(self._progress.watched))
        for chunk in _chunks(sorted(found, key=lambda mail: (mail.listing.at, mail.listing.uid))):
            contents = await self._call(self._fetch, connection, chunk)
            await asyncio.gather(*(self._publish(mail, *content) for mail, content in contents))
        for uid, now in flags.items():
            await self._note_flags(uid, now, started)
        for mark in self._progress.bookmarks.values():
            mark.first_new_uid = mark.first_new_uid or 1
        self._progress.watched = dict(sorted(self._progress.watched.items())[-WATCHED:])
        is_changed = self._progress.model_dump() != before or self._failing_since
        if is_changed or started - self._checked > 5 * SCAN_SECONDS:
            self._checked, self._failing_since = started, None
            progress = self._progress.model_dump(mode="json")
            await self._save(progress=progress, checked=started, failing_since=None, problem=None)
        return bool(found)

    def _list(self, connection: Connection, folder: Folder, name: str) -> list[Listing]:
        validity, next_uid = connection.open(name)
        mark = self._progress.bookmarks.get(folder)
        if not mark or mark.validity != validity:  # the UIDs mean nothing now, so look at all
            mark = self._progress.bookmarks[folder] = Bookmark(validity=validity, first_new_uid=0)
            if folder == "inbox":
                self._progress.watched = {}
        first, mark.next_uid = mark.next_uid, next_uid
        uids = connection.uids(first) if first < next_uid else []
        new_from = mark.first_new_uid or next_uid
        history = [uid for uid in uids if uid < new_from][-HISTORY:]
        news = [uid for uid in uids if new_from <= uid < next_uid]
        return _latest(connection.describe(history)) + connection.describe(news)

    def _fetch(self, connection: Connection, chunk: list[Found]) -> list[tuple[Found, Content]]:
        contents: dict[Folder, dict[int, Content]] = {}
        for folder, name in folders(connection).items():
            if listed := [mail.listing for mail in chunk if mail.folder == folder]:
                if connection.open(name)[0] != self._progress.bookmarks[folder].validity:
                    raise Failure(f"{self._login.host} renumbered its mail")
                contents[folder] = connection.fetch(listed)
        pairs = ((mail, contents[mail.folder].get(mail.listing.uid)) for mail in chunk)
        return [(mail, content) for mail, content in pairs if content]

    async def _publish(self, mail: Found, raw: bytes, why_only_headers: str) -> None:
        folder, (uid, at, _, flags) = mail
        try:
            message = parse_headers(raw, why_only_headers) if why_only_headers else await read(raw)
        except Unreadable as error:
            message = parse_headers(raw, str(error))
        first_new_uid = self._progress.bookmarks[folder].first_new_uid
        # A server that renumbers its mail has often been restored, with new arrival times.
        written = min(at, message.date.timestamp()) if message.date and not first_new_uid else at
        is_old = uid < first_new_uid or written < self._checked - STALE_SECONDS
        at = min(at, time.time())
        seen = is_old or "seen" in flags
        user = self._account.user
        id = await self._intake.accept("imap", user, folder, message, raw, at=at, seen=seen)
        if folder == "inbox":
            # That old mail was read says nothing about when the user was around.
            self._progress.watched[uid] = (id, ["seen"] if seen else [])
            await self._note_flags(uid, flags, at)

    async def _note_flags(self, uid: int, flags: list[str], at: float) -> None:
        message, reported = self._progress.watched[uid]
        for flag in flags:
            if flag not in reported:
                cause, user = derive_id("flag", message, flag), self._account.user
                acted = UserActed(id=cause, user=user, at=at, message=message, sign=SIGNS[flag])
                await self._runtime.log.publish(acted)
                reported.append(flag)

    async def _report(self, failure: Failure) -> float:
        """Return how long to wait. The notice has one id for one spell, so it is paged once."""
        now = time.time()
        since = self._failing_since or now
        account = self._account
        note(logging.WARNING, "mail account failing", account=account.id, cause=str(failure))
        await self._save(failing_since=since, problem=str(failure))
        is_refusal = isinstance(failure, Refusal)
        if is_refusal or now - since > PATIENCE_SECONDS:
            text = f"Mail for {account.username} is not being checked: {failure}."
            cause = derive_id("failing", account.id, str(since))
            await self._runtime.log.publish(
                NoticeRaised(id=cause, user=account.user, at=now, text=text)
            )
        return REFUSED_RETRY_SECONDS if is_refusal else min(0.5 + now - since, RETRY_SECONDS)

    async def _save(self, **changes: object) -> None:
        update = mail_accounts.update().where(mail_accounts.c.id == self._account.id)
        await self._runtime.store.write(lambda tx: tx.execute(update.values(changes)))


def _latest(history: list[Listing]) -> list[Listing]:
    history = sorted(history, reverse=True)
    totals = accumulate(min(one.size, MAX_BYTES) for one in history)
    return [one for one, total in zip(history, totals, strict=True) if total <= HISTORY_BYTES]


def _chunks(found: list[Found]) -> Iterator[list[Found]]:
    chunk: list[Found] = []
    size = 0
    for mail in found:
        chunk.append(mail)
        if len(chunk) == CHUNK or (size := size + mail.listing.size) > CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
