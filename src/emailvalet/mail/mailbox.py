"""Read mailboxes as people keep them, in the order in which the mail arrived.

A first pass notes where each message lies and when it came, so that few are held at a time.
"""

import gzip
import heapq
import os
import re
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple

from emailvalet.failure import Failure
from emailvalet.mail import headers
from emailvalet.mail.parse import MAX_BYTES, Unreadable, parse
from emailvalet.schemas.events import Folder, MailArrived, derive_id
from emailvalet.schemas.message import Message

_BLOCK = 1 << 20
_HEAD = 64 * 1024
_YEARS = range(1971, 2100)  # exporters that don't know the time write 1970, and spam says anything
# Not every writer escapes "From " in a body, so a separator must hold a date or nothing at all.
_SEPARATOR = re.compile(
    rb"From (?:(?<=\nFrom )|(?<=\n\xef\xbb\xbfFrom ))"  # joined files keep their marks
    rb"(?P<sender>\S*+)[ \t]*+(?:(?:[^\n]{0,200}?[ \t])??"
    rb"(?P<date>(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [^\n]{1,20}\d:\d\d[^\n]{0,60})"
    rb"|(?<=[ -])\r?)(?=\n)"
)
_ESCAPED = re.compile(rb"\n>(>*From )")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_RECEIVED = re.compile(r"^Received:(.*(?:\n[ \t].*)*+)", re.I | re.M)
_DATE = re.compile(r"^Date:(.*(?:\n[ \t].*)*+)", re.I | re.M)
_COMMENT = re.compile(r"\([^()]*\)")
_GMAIL_LABELS = re.compile(rb"\nX-Gmail-Labels: *(.*)")


class Entry(NamedTuple):
    at: float
    number: int  # in the mailbox's own order, from 1
    read: Callable[[int], bytes]  # at most this many bytes


@dataclass(frozen=True)
class BadMessage:
    mailbox: Path
    number: int
    cause: str


class Mailbox:
    """An mbox file, plain or gzipped, a Maildir, or a folder of `.eml` files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.bad: list[BadMessage] = []
        with ExitStack() as files:
            self._entries = _in_order(_index(path, files))
            self._files = files.pop_all()

    def __enter__(self) -> "Mailbox":
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def __len__(self) -> int:
        return len(self._entries)

    def is_like(self, other: "Mailbox") -> bool:
        """Whether it holds the same mail, as a copy of a file or a second pipe from it does."""
        return self is other or (
            len(self) == len(other)
            and all(
                one.at == another.at and one.read(_HEAD) == another.read(_HEAD)
                for one, another in zip(self._entries, other._entries, strict=True)
            )
        )

    def __iter__(self) -> Iterator[tuple[float, bytes, Message]]:
        """Each message's arrival time, bytes and content. The unreadable ones go to `bad`."""
        self.bad = []
        batch: list[tuple[float, bytes, Message]] = []
        size = 0
        for entry in self._entries:
            # Parsing a run of messages and then using them keeps each job in the CPU's caches.
            if size > _BLOCK:
                yield from batch
                batch, size = [], 0
            try:
                raw = entry.read(MAX_BYTES + 1)
                message = parse(raw)
            except (Unreadable, OSError) as error:
                self.bad.append(BadMessage(self.path, entry.number, str(error)))
            else:
                batch.append((entry.at, raw, message))
                size += len(raw)
        yield from batch


class History:
    """A user's received and sent mail, as the events that a live server would have seen.

    One mailbox may be given as both, like Gmail's "All mail". It is then split by sender.
    """

    def __init__(self, inbox: Path, sent: Path, addresses: Collection[str], user: str = "") -> None:
        self._user = user
        self._addresses = {address.lower() for address in addresses}
        self._boxes: dict[Folder | None, Mailbox]
        self._senders = Counter[str]()  # of the mail that may be the user's own
        with ExitStack() as files:
            one = files.enter_context(Mailbox(inbox))
            other = one if inbox.resolve() == sent.resolve() else files.enter_context(Mailbox(sent))
            self._boxes = {None: one} if one.is_like(other) else {"inbox": one, "sent": other}
            self._files = files.pop_all()

    def __enter__(self) -> "History":
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def __len__(self) -> int:
        """At most this many events, for a progress bar."""
        return sum(map(len, self._boxes.values()))

    def __iter__(self) -> Iterator[MailArrived]:
        seen: set[str] = set()
        streams = [self._arrivals(box, folder) for folder, box in self._boxes.items()]
        for mail in heapq.merge(*streams, key=attrgetter("at")):  # on a tie, received comes first
            if mail.id not in seen:
                seen.add(mail.id)
                yield mail

    @property
    def bad(self) -> list[BadMessage]:
        """What could not be read so far."""
        return [bad for box in self._boxes.values() for bad in box.bad]

    @property
    def likely_owner(self) -> str | None:
        """Who wrote most of the sent mail so far, if the given addresses wrote none of it."""
        is_known = not self._addresses.isdisjoint(self._senders)
        return None if is_known else max(self._senders, key=self._senders.__getitem__, default=None)

    def _arrivals(self, box: Mailbox, kind: Folder | None) -> Iterator[MailArrived]:
        for at, raw, message in box:
            labels = _gmail_labels(raw)
            is_mine = message.sender.key in self._addresses or "Sent" in labels
            folder = kind or ("sent" if is_mine else "inbox")
            if kind != "inbox":
                self._senders[message.sender.key] += 1
            is_sent_copy = folder == "inbox" and "Sent" in labels and "Inbox" not in labels
            if not is_sent_copy and labels.isdisjoint(("Draft", "Drafts", "Spam", "Chat")):
                ident = derive_id(self._user, folder, raw)
                yield MailArrived(id=ident, user=self._user, at=at, folder=folder, message=message)


def _gmail_labels(raw: bytes) -> set[str]:
    """Takeout writes them as the second header."""
    found = _GMAIL_LABELS.search(raw, 0, 500)
    return {label.strip() for label in found[1].decode("latin-1").split(",")} if found else set()


def _in_order(entries: list[Entry]) -> list[Entry]:
    """A series can arrive within one second. Then its own dates decide, and last the file."""
    shared = Counter(entry.at for entry in entries)

    def place(entry: Entry) -> tuple[float, float]:
        written = _header_time(entry.read, (_DATE,)) if shared[entry.at] > 1 else None
        return entry.at, written or entry.at

    return sorted(entries, key=place)


def _index(path: Path, files: ExitStack) -> list[Entry]:
    if not path.exists():
        raise Failure(f"there is no mailbox at {path}")
    if (path / "mbox").is_file():  # as Apple Mail exports it
        path /= "mbox"
    if path.is_dir() or path.suffix.lower() == ".eml":
        return [_file_entry(n, file) for n, file in enumerate(_message_files(path), 1)]
    return _index_mbox(_open_mbox(path, files))


def _message_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / "cur").is_dir() or (path / "new").is_dir():
        found = [*path.glob("cur/*"), *path.glob("new/*")]
    else:
        found = list(path.rglob("*.[eE][mM][lL]"))
        if not found and any(path.iterdir()):
            raise Failure(f"{path} is no Maildir and holds no .eml files; name an mbox file itself")
    return sorted(file for file in found if file.is_file() and not file.name.startswith("."))


def _file_entry(number: int, path: Path) -> Entry:
    """Copying and syncing change a file's time and name, so its headers know better."""
    read = partial(_read_file, path)
    return Entry(_header_time(read) or path.stat().st_mtime, number, read)


def _read_file(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        return file.read(min(limit, path.stat().st_size))


def _open_mbox(path: Path, files: ExitStack) -> IO[bytes]:
    """Reading out of order needs a file that can seek, which a gzip stream or a pipe is not."""
    source = files.enter_context(path.open("rb"))
    file: IO[bytes] = source
    is_gzip = source.peek(2).startswith(b"\x1f\x8b")
    if is_gzip or not source.seekable():
        file = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            shutil.copyfileobj(gzip.GzipFile(fileobj=source) if is_gzip else source, file)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Failure(f"{path} is a damaged or unfinished gzip file") from error
        file.seek(0)
    head = file.read(_HEAD)
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if start and not _SEPARATOR.match(b"\n" + start + b"\n", 1):
        raise Failure(
            f'{path} is not an mbox file: it does not start with a "From sender date" line. '
            "Unpack an archive first, and save text as UTF-8 with LF or CRLF line ends"
        )
    file.seek(len(head) - len(start))
    return file


def _index_mbox(file: IO[bytes]) -> list[Entry]:
    marks = list(_separators(file))
    ends = [*(start for start, _, _ in marks[1:]), file.tell()]
    stamps = [stamp for _, _, stamp in marks if stamp]
    # Nobody gets a message a second for long: such stamps tell when the file was exported.
    is_export = len(stamps) > 1 and max(stamps) - min(stamps) < len(stamps) - 1
    entries: list[Entry] = []
    for (_, start, stamp), end in zip(marks, ends, strict=False):
        read = partial(_read_span, file, start, end)
        at = (_header_time(read) or stamp) if is_export else (stamp or _header_time(read))
        entries.append(Entry(at or (entries[-1].at if entries else 0), len(entries) + 1, read))
    # Undated mail takes the time of the message before it, or failing that of the one after.
    first = next((entry.at for entry in entries if entry.at), 0)
    return [entry if entry.at else entry._replace(at=first) for entry in entries]


def _separators(file: IO[bytes]) -> Iterator[tuple[int, int, float | None]]:
    """Where each "From " line starts and ends, and the arrival time that it holds."""
    offset = file.tell()
    while block := file.read(_BLOCK) + file.readline(_HEAD):
        for line in _SEPARATOR.finditer(b"\n" + block):
            # Thunderbird, which writes "-", stamps the download in an unnamed time zone.
            is_dated = line["date"] and line["sender"] != b"-"
            stamp = _stamp(line["date"].decode("latin-1")) if is_dated else None
            yield offset + line.start() - 1, offset + line.end(), stamp
        offset += len(block)


def _read_span(file: IO[bytes], start: int, end: int, limit: int) -> bytes:
    raw = os.pread(file.fileno(), min(limit, end - start), start)  # other processes share the file
    is_whole = len(raw) < limit  # shortening the rest could hide that the message is too large
    return _ESCAPED.sub(rb"\n\1", raw) if is_whole and b">From " in raw else raw


def _stamp(date: str) -> float | None:
    """Takeout puts the zone before the year."""
    return _seconds(re.sub(r"([+-]\d{4}|[A-Z]{3,4}) (\d{4})", r"\2 \1", date))


def _header_time(
    read: Callable[[int], bytes], fields: tuple[re.Pattern[str], ...] = (_RECEIVED, _DATE)
) -> float | None:
    """The last server's stamp, or for sent mail, which has none, the date."""
    try:
        raw = read(_HEAD)
    except OSError:
        return None  # it is counted when its turn comes
    head = _BLANK_LINE.split(raw.lstrip(), 1)[0].decode("utf-8-sig", "replace")
    found = (pattern.search(head) for pattern in fields)
    dates = (_COMMENT.sub("", match[1]).rpartition(";")[2] for match in found if match)
    return next(filter(None, map(_seconds, dates)), None)


def _seconds(date: str) -> float | None:
    moment = headers.date(date)
    return moment.timestamp() if moment and moment.year in _YEARS else None
