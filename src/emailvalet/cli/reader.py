"""Read a history in a second process, so that one core parses while the other learns."""

import pickle
import signal
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

from emailvalet.failure import Failure
from emailvalet.learning.valet.reading import Reading, read_all
from emailvalet.mail.mailbox import BadMessage, History
from emailvalet.schemas.profile import Profile

PARCEL = 32  # messages
AHEAD_BYTES = 16 * 1024 * 1024


class Reader:
    """It starts at once. Make it before importing the model, and the two overlap."""

    def __init__(self, open_history: Callable[[], History], profile: Profile) -> None:
        self.bad: list[BadMessage] = []
        self.likely_owner: str | None = None
        forking = get_context("fork")  # the mailbox may be a pipe that only this process has
        self._pipe, far_end = forking.Pipe(duplex=False)
        parcels = _parcels(open_history, profile)
        self._process = forking.Process(target=self._send, args=(parcels, far_end))
        self._process.start()
        far_end.close()

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    @cached_property
    def size(self) -> int:
        """At most this many readings. It raises whatever opening the history did."""
        return int(self._receive())

    def __iter__(self) -> Iterator[Reading]:
        if self.size:
            while readings := self._receive():
                yield from readings
            self.bad, self.likely_owner = self._receive()

    def _receive(self) -> Any:
        try:
            parcel = self._pipe.recv()
        except (EOFError, OSError):
            raise Failure("the process that read the mailbox was stopped") from None
        if isinstance(parcel, Exception):
            raise parcel
        return parcel

    def _send(self, parcels: Iterator[object], pipe: Connection) -> None:
        self._pipe.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # or has gone
        queued: deque[tuple[Future[None], int]] = deque()
        with ThreadPoolExecutor(1) as sender:  # a pipe holds too little to read ahead into
            for data in map(pickle.dumps, parcels):
                queued.append((sender.submit(pipe.send_bytes, data), len(data)))
                while sum(size for _, size in queued) > AHEAD_BYTES:
                    queued.popleft()[0].result()


def _parcels(open_history: Callable[[], History], profile: Profile) -> Iterator[object]:
    try:
        history = open_history()
        yield len(history)
        readings = read_all(history, profile)
        while parcel := list(islice(readings, PARCEL)):
            yield parcel
        yield from ([], (history.bad, history.likely_owner))
    except (Failure, OSError) as error:
        yield error
