"""JSON logs that hold no mail and no secret."""

import asyncio
import json
import logging
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from prometheus_client import Counter

from emailvalet.failure import Failure
from emailvalet.runtime.store import Outage

OUTAGE_SECONDS = 1.0
OUTAGES = Counter("emailvalet_outages", "Attempts that found the database or the log unavailable")

logger = logging.getLogger("emailvalet")


def cause(error: BaseException) -> str:
    """An exception's text may quote the mail that it choked on, so give its place instead."""
    if isinstance(error, Failure):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = (f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {' > '.join(places)}"


def note(level: int, event: str, **facts: object) -> None:
    logger.log(level, event, extra={"facts": facts})


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage().strip(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line["cause"] = cause(record.exc_info[1])
        return json.dumps(line)


def log_as_json(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logger.setLevel(level)
    # It reports every reconnection attempt. What matters of that reaches us as an outage.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)


@asynccontextmanager
async def surviving_outages() -> AsyncIterator[None]:
    """For the body of a loop: report an outage, pause, and carry on."""
    try:
        yield
    except Outage as outage:
        OUTAGES.inc()
        note(logging.WARNING, "waiting", cause=str(outage))
        await asyncio.sleep(OUTAGE_SECONDS)
