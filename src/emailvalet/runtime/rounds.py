"""Sharing one trip to the database or the broker among many callers."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Ask = TypeVar("Ask")
Answer = TypeVar("Answer")

MAX_ROUND = 1000


class Rounds(Generic[Ask, Answer]):
    """Whoever asks while one round is under way shares the next, and so nobody waits for a timer.

    `work` gives an answer for each ask, in order. If it fails, it fails for them all.
    """

    def __init__(self, work: Callable[[list[Ask]], Awaitable[Sequence[Answer]]]) -> None:
        self._work = work
        self._waiting: list[tuple[Ask, asyncio.Future[Answer]]] = []
        self._task: asyncio.Task[None] | None = None

    def ask(self, ask: Ask) -> asyncio.Future[Answer]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((ask, answer))
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._run())
        return answer

    async def _run(self) -> None:
        while waiting := [pair for pair in self._waiting if not pair[1].cancelled()]:
            served, self._waiting = waiting[:MAX_ROUND], waiting[MAX_ROUND:]
            try:
                answers = await self._work([ask for ask, _ in served])
                for (_, future), answer in zip(served, answers, strict=True):
                    if not future.done():
                        future.set_result(answer)
            except Exception as error:
                for _, future in served:
                    if not future.done():
                        future.set_exception(error)
