"""What a service is, and what it is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from fastapi import APIRouter

from emailvalet.runtime.accounts import Account
from emailvalet.runtime.log import Log
from emailvalet.runtime.settings import ServiceName, Settings
from emailvalet.runtime.store import Store, Transaction
from emailvalet.runtime.web import PROBLEM_RESPONSES
from emailvalet.schemas.events import AnyEvent, Topic


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    store: Store
    log: Log


class Turn(NamedTuple):
    account: Account
    events: list[AnyEvent]


Batch = Mapping[str, Turn]
"""By user. Load what they need together, since a query costs as much as an event does."""


class Service:
    name: ClassVar[ServiceName]
    topics: ClassVar[tuple[Topic, ...]]
    is_urgent: ClassVar[bool] = True
    """If no page waits for it, it can take its events in fewer, larger batches."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.routes = APIRouter(tags=[self.name], responses=PROBLEM_RESPONSES)
        self.subscription = runtime.log.subscribe(self.name, self.topics, self.is_urgent)

    def handle(self, tx: Transaction, batch: Batch) -> None:
        """Act on each user's events, in order, through `tx` alone. None is a repeat."""

    def salvage(self, tx: Transaction, event: AnyEvent) -> bool:
        """Do the least harm with an event that `handle` can't take. Say if anything was done."""
        return False

    def forget(self) -> None:
        """Drop whatever is cached: a transaction failed, and memory doesn't roll back."""

    def expire(self, tx: Transaction, before: float) -> int:
        """Delete some of what was stored before a time, and say how many rows that was."""
        return 0

    async def run(self) -> None:
        """Any work of its own, until cancelled."""
