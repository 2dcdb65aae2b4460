"""Read a history in a second process, so that one core parses while the other learns."""

import pickle
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import get_context
from multiprocessing.connection import Connection

from emailvalet.failure import Failure
from emailvalet.learning.valet.reading import Reading, read_all
from emailvalet.mail.mailbox import BadMessage, History
from emailvalet.schemas.profile import Profile

PARCEL = 64  # messages
AHEAD_BYTES = 32 * 1024 * 1024


class Reader:
    """It starts at once. Make it before importing the model, and the two overlap."""

    def __init__(self, history: History, profile: Profile) -> None:
        self.bad: list[BadMessage] = []
        self._size = len(history)
        forking = get_context("fork")  # the mailbox may be a pipe, which can't be opened again
        self._pipe, far_end = forking.Pipe(duplex=False)
        self._process = forking.Process(target=self._send, args=(history, profile, far_end))
        self._process.start()
        far_end.close()

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Reading]:
        bad = None
        while bad is None:
            try:
                readings, bad = self._pipe.recv()
            except (EOFError, OSError):
                raise Failure("the process that read the mailbox was stopped") from None
            yield from readings
        self.bad = bad

    def _send(self, history: History, profile: Profile, pipe: Connection) -> None:
        self._pipe.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # or has gone
        queued: deque[tuple[Future[None], int]] = deque()
        with ThreadPoolExecutor(1) as sender:
            for parcel in _parcels(history, profile):
                queued.append((sender.submit(pipe.send_bytes, parcel), len(parcel)))
                while sum(size for _, size in queued) > AHEAD_BYTES:
                    queued.popleft()[0].result()


def _parcels(history: History, profile: Profile) -> Iterator[bytes]:
    """The last also holds what could not be read."""
    readings = []
    for reading in read_all(history, profile):
        readings.append(reading)
        if len(readings) == PARCEL:
            yield pickle.dumps((readings, None))
            readings = []
    yield pickle.dumps((readings, history.bad))
