"""RIPPER, with the loss ratio of the first paper and the four variants of the second."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from river import base

from emailvalet.learning.induction import Induction
from emailvalet.learning.rules import Attributes, Coverage, Rule, first_to_fire

Classes = Literal["positive", "negative", "both"]


def learn_rules(
    examples: Sequence[Attributes],
    labels: Sequence[bool],
    classes: Classes = "positive",
    negations: bool = False,
    loss_ratio: float = 1,
    seed: int = 0,
) -> list[Rule]:
    """An ordered list that ends with its default. `classes` says which to learn rules for."""
    rules: list[Rule] = []
    for verdict in {"positive": [True], "negative": [False], "both": [True, False]}[classes]:
        coverage = Coverage(examples, [label == verdict for label in labels], negations)
        ratio = loss_ratio if verdict else 1 / loss_ratio
        rules += rules_for(verdict, coverage, ratio, seed)
    if classes == "both":  # so that the first to fire is the one least likely to be wrong
        rules.sort(key=lambda rule: rule.error)
    return [*rules, _default(rules, examples, labels, classes)]


def rules_for(verdict: bool, coverage: Coverage, loss_ratio: float, seed: int) -> Iterator[Rule]:
    search = Induction(coverage, loss_ratio, seed)
    for body in search.run():
        covered = search.covered(body)
        right, wrong = covered & coverage.targets, covered & coverage.others
        conditions = tuple(coverage.conditions[number] for number in body)
        yield Rule(conditions, verdict, right.bit_count(), wrong.bit_count())


def _default(
    rules: list[Rule], examples: Sequence[Attributes], labels: Sequence[bool], classes: Classes
) -> Rule:
    rules = [*rules, Rule((), False, 0, 0)]
    left = [
        y for x, y in zip(examples, labels, strict=True) if first_to_fire(rules, x) is rules[-1]
    ]
    verdict = 2 * sum(left) > len(left) if classes == "both" else classes == "negative"
    return Rule((), verdict, left.count(verdict), left.count(not verdict))


class Ripper(base.Classifier):
    """Learns its rules anew, from the latest `max_examples`, when they are next needed.

    An attribute holds a set of words, one word or a number. `loss_ratio` is the cost of a false
    positive over that of a false negative.

    >>> model = Ripper()
    >>> for n in range(30):
    ...     model.learn_one({"subject": {"disk", "full" if n % 3 else "report"}}, n % 3 > 0)
    >>> print(*model.rules, sep="\\n")
    if subject has "full" then yes (20 right, 0 wrong)
    otherwise no (10 right, 0 wrong)
    """

    def __init__(
        self,
        loss_ratio: float = 1,
        classes: Classes = "positive",
        negations: bool = False,
        max_examples: int = 20_000,
        seed: int = 0,
    ) -> None:
        self.loss_ratio = loss_ratio
        self.classes = classes
        self.negations = negations
        self.max_examples = max_examples
        self.seed = seed
        self._examples: deque[Attributes] = deque(maxlen=max_examples)
        self._labels: deque[bool] = deque(maxlen=max_examples)
        self._rules: list[Rule] = []

    @property
    def rules(self) -> list[Rule]:
        self._rules = self._rules or learn_rules(
            self._examples, self._labels, self.classes, self.negations, self.loss_ratio, self.seed
        )
        return self._rules

    def learn_one(self, x: Attributes, y: Any) -> None:  # type: ignore[override]
        kept = {k: frozenset(v) if isinstance(v, list | tuple | set) else v for k, v in x.items()}
        self._examples.append({name: value for name, value in kept.items() if value is not None})
        self._labels.append(bool(y))
        self._rules = []

    def predict_one(self, x: Attributes, **kwargs: Any) -> bool:  # type: ignore[override]
        return first_to_fire(self.rules, x).verdict

    def predict_proba_one(self, x: Attributes, **kwargs: Any) -> dict[Any, float]:  # type: ignore[override]
        rule = first_to_fire(self.rules, x)
        return {rule.verdict: 1 - rule.error, not rule.verdict: rule.error}
