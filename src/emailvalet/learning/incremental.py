"""What the learners that take one message at a time have in common."""

import abc
import io
from typing import Any, ClassVar, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from river import base

from emailvalet.failure import Failure
from emailvalet.learning.encoding import Bag, Features

Arrays = dict[str, NDArray[Any]]


class Incremental(base.Classifier):
    """A river classifier of wanted mail, whose memory is bounded and whose state is plain data."""

    version: ClassVar[int] = 1

    @abc.abstractmethod
    def learn(self, bag: Bag, wanted: bool) -> None: ...

    @abc.abstractmethod
    def evidence(self, bag: Bag) -> tuple[float, float]:
        """For "wanted" and against it. Each is a sum over the tokens, and maybe a constant."""

    @abc.abstractmethod
    def _state(self) -> Arrays: ...

    @abc.abstractmethod
    def _restore(self, state: Arrays) -> None: ...

    def score(self, bag: Bag) -> float:
        """From 0 to 1, and 0.5 with nothing to go by. It changes nothing."""
        return share(*self.evidence(bag))

    def margin(self, bag: Bag) -> float:
        pro, contra = self.evidence(bag)
        return pro - contra

    def rank(self, bag: Bag) -> float:
        """Orders messages as `score` does, but keeps apart those that it rounds to 0 or 1."""
        return self.score(bag)

    def learn_one(self, x: Features, y: Any) -> None:  # type: ignore[override]
        self.learn(Bag.of(x), bool(y))

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:  # type: ignore[override]
        wanted = self.score(Bag.of(x))
        return {False: 1 - wanted, True: wanted}

    def dump(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, format=self._format(), **self._state())
        return file.getvalue()

    @classmethod
    def load(cls, data: bytes) -> Self:
        try:
            state = dict(np.load(io.BytesIO(data), allow_pickle=False))
        except (ValueError, EOFError, BadZipFile) as error:
            raise Failure(f"the stored {cls.__name__} model is damaged") from error
        if str(state.pop("format", "")) != cls._format():
            raise Failure(f"the stored model is not in the format {cls._format()}")
        learner = cls()
        learner._restore(state)
        return learner

    @classmethod
    def _format(cls) -> str:
        return f"{cls.__name__}/{cls.version}"


def share(pro: float, contra: float) -> float:
    return pro / (pro + contra) if pro or contra else 0.5


def most_frequent(frequencies: NDArray[Any], limit: int) -> NDArray[np.intp]:
    """Which tokens a full vocabulary keeps. It frees a quarter, so that it is seldom full."""
    return np.sort(np.argsort(-frequencies, kind="stable")[: limit * 3 // 4])
