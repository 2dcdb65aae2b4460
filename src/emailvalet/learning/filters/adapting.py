"""Correct a filter without the examples that it was learned from."""

from emailvalet.learning.filters.conservative import adjust_weights
from emailvalet.learning.filters.examples import Example, Labelled
from emailvalet.learning.filters.matching import Adapted, Matcher, Precedent
from emailvalet.schemas.filter import Filter, WordWeights

MAX_CORRECTIONS = 100
LIKENESS = 0.7


def adapt(original: Filter, corrections: Labelled) -> Adapted:
    """Give the filter as imported or trained, and all corrections so far, the latest last.

    Each of the latest hundred then comes out right. The default filter also shifts its weights,
    so that it does better on other mail too.
    """
    latest = {example.terms: (example, match) for example, match in corrections[-MAX_CORRECTIONS:]}
    kept, adjusted = list(latest.values()), original
    if kept and original.learner == "valet" and isinstance(original.model, WordWeights):
        adjusted = original.model_copy(update={"model": adjust_weights(original.model, kept)})
    matcher = Matcher([adjusted])
    still_wrong = [pair for pair in kept if matcher.matches(pair[0].bag) != [pair[1]]]
    return Adapted(filter=adjusted, precedents=[_precedent(*pair, kept) for pair in still_wrong])


def _precedent(example: Example, match: bool, corrections: Labelled) -> Precedent:
    """It reaches at most halfway to a message that was corrected the other way."""
    rivals = (_cosine(example, other) for other, verdict in corrections if verdict != match)
    likeness = max(LIKENESS, (1 + max(rivals, default=0)) / 2)
    return Precedent(ids=example.bag.ids.tolist(), likeness=likeness, match=match)


def _cosine(one: Example, other: Example) -> float:
    return float(len(one.terms & other.terms) / max(len(one.terms) * len(other.terms), 1) ** 0.5)
