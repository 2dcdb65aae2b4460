"""Background work in a task for each key, so that one slow device or server delays no other."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

from emailvalet.runtime.databases import Mode
from emailvalet.runtime.store import Store, Transaction
from emailvalet.runtime.telemetry import cause, note, surviving_outages

T = TypeVar("T")


async def record(store: Store, outcome: Callable[[Transaction], T], mode: Mode) -> T:
    """Only this process knows what it just sent, so it waits for the database, however long."""
    while True:
        async with surviving_outages():
            return await store.write(outcome, mode)


class Lanes:
    """Runs `work(key)` for each key that `find` reports or `wake` is given, never twice at once.

    `work` says whether to go again. With `exclusive`, it is cancelled once `find` drops its key.
    """

    def __init__(
        self,
        find: Callable[[], Awaitable[Collection[str]]],
        work: Callable[[str], Awaitable[bool]],
        seconds: float = 1.0,
        exclusive: bool = False,
    ) -> None:
        self._find = find
        self._work = work
        self._seconds = seconds
        self._exclusive = exclusive
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._woken: set[str] = set()
        self.stopping = False

    def wake(self, key: str) -> None:
        self._woken.add(key)
        if key not in self._tasks and not self.stopping:
            self._tasks[key] = asyncio.create_task(self._lane(key))
            self._tasks[key].add_done_callback(lambda task: self._ended(key, task))

    async def run(self) -> None:
        try:
            while True:
                async with surviving_outages():
                    keys = set(await self._find())
                    for key in keys - self._tasks.keys():
                        self.wake(key)
                    if self._exclusive:
                        for key in self._tasks.keys() - keys:
                            self._tasks[key].cancel()
                await asyncio.sleep(self._seconds)
        finally:
            await self._stop()

    async def _lane(self, key: str) -> None:
        try:
            while key in self._woken and not self.stopping:
                self._woken.discard(key)
                if await self._work(key):
                    self._woken.add(key)
        except Exception as error:  # `find` will report the key again
            self._woken.discard(key)
            note(logging.ERROR, "background work failed", key=key, cause=cause(error))

    def _ended(self, key: str, task: asyncio.Task[None]) -> None:
        del self._tasks[key]
        if task.cancelled():
            self._woken.discard(key)
        elif key in self._woken:
            self.wake(key)

    async def _stop(self) -> None:
        """A page or an answer that is on its way gets a moment to arrive."""
        self.stopping = True
        if self._tasks and not self._exclusive:
            await asyncio.wait(self._tasks.values(), timeout=3)
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
