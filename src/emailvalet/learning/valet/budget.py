"""From a score to a choice, by about how many pages a day the user wants."""

from array import array
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Iterable

DAY = 86400.0
WINDOW = 28 * DAY
MAX_SCORES = 1000
FLOOR = 0.02  # spare pages are no reason to forward what is clearly unwanted


class Budget:
    """A message is forwarded when it ranks among the recent ones that the budget would cover."""

    def __init__(self, recent: Iterable[tuple[float, float]] = ()) -> None:
        self.recent = deque(recent)  # times and scores
        self._ranked = array("d", sorted(score for _, score in self.recent))

    def add(self, at: float, score: float) -> None:
        recent = self.recent
        while recent and (len(recent) >= MAX_SCORES or abs(at - recent[0][0]) > WINDOW):
            del self._ranked[bisect_left(self._ranked, recent.popleft()[1])]
        recent.append((at, score))
        insort(self._ranked, score)

    def cost(self) -> float:
        """Any budget above this many pages a day covers the message added last."""
        at, score = self.recent[-1]
        if score < FLOOR:
            return float("inf")
        # A new user's first hours have a whole day's pages to spend.
        shortest = DAY if len(self.recent) < MAX_SCORES else DAY / 24
        days = max(abs(at - self.recent[0][0]), shortest) / DAY
        return (len(self._ranked) - bisect_right(self._ranked, score)) / days
