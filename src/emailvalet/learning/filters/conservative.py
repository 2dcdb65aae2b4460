"""The default filter: logistic regression that may only count evidence for a match.

The second paper found that what a category is not differs from person to person. So no word
weighs against a match, and mail that holds none of the category's words never matches.
"""

from collections import Counter
from math import log

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from emailvalet.failure import Failure
from emailvalet.learning.filters.everyday import specificity
from emailvalet.learning.filters.examples import MIN_MESSAGES, Example, Labelled, shareable_words
from emailvalet.learning.filters.matching import length_scale
from emailvalet.schemas.filter import MAX_WORDS, WordWeights

Floats = NDArray[np.float64]

LENGTH_POWER = 0.8
SUBJECT_FACTOR = 1.5
_TYPICAL = 4.0  # brings the values of a message of usual length near those that were tuned on
_PENALTY = 0.2  # at 350 examples
_CAUTION = 0.3  # in log odds: training weighs both classes alike, but most mail is no match
_ADAPTING_PENALTY = 0.5
_DROPOUT_ROWS = 5000
_BLANK = WordWeights(
    threshold=0, length_power=LENGTH_POWER, subject_factor=SUBJECT_FACTOR, words={}
)


def learn_weights(labelled: Labelled) -> WordWeights:
    promise = _promising_words(labelled)
    if not promise:
        raise Failure(
            f"no word sets {MIN_MESSAGES} or more of the matching messages apart from the others; "
            "give more examples"
        )
    labels = np.array([match for _, match in labelled])
    x = _values([example for example, _ in labelled], promise, _BLANK)
    # Copies that each lack half their words spread the weight over many, as new mail needs.
    copies = -(-_DROPOUT_ROWS // len(labels))
    x = sparse.vstack([x] * copies, format="csr")
    x.data *= 2 * np.random.default_rng(0).integers(2, size=x.nnz)
    x.eliminate_zeros()
    balance = 0.5 / np.where(labels, labels.mean(), 1 - labels.mean()) / copies
    start = np.zeros(len(promise) + 1)
    penalty = _PENALTY * (len(labels) / 350) ** 0.5
    found = _fit(x, np.tile(labels, copies), np.tile(balance, copies), start, penalty, (0, None))
    found[0] += _CAUTION
    return _as_model(found, promise, _BLANK)


def adjust_weights(model: WordWeights, corrections: Labelled) -> WordWeights:
    """Move the weights a little. A new word must be shareable, as in any filter."""
    known = {word: max(weight / _TYPICAL, 0.1) ** 0.5 for word, weight in model.words.items()}
    new = [pair for pair in _promising_words(corrections).items() if pair[0] not in known]
    scales = known | dict(new[: MAX_WORDS - len(known)])
    x = _values([example for example, _ in corrections], scales, model)
    labels = np.array([match for _, match in corrections])
    start = [model.words.get(word, 0) / _TYPICAL / scale for word, scale in scales.items()]
    fixed = (model.threshold, model.threshold)
    weights = np.array([model.threshold, *start])
    found = _fit(x, labels, np.ones(len(labels)), weights, _ADAPTING_PENALTY, fixed)
    return _as_model(found, scales, model)


def _promising_words(labelled: Labelled) -> dict[str, float]:
    """The positively correlated ones, best first, each with how freely its weight may grow."""
    counts, sizes = (Counter[str](), Counter[str]()), [1, 1]
    for example, match in labelled:
        counts[match].update(example.subject | example.body)
        sizes[match] += 1
    promise = {}
    for word in sorted(shareable_words(example for example, match in labelled if match)):
        ratio = (counts[True][word] + 1) / sizes[True] / ((counts[False][word] + 1) / sizes[False])
        if sizes[False] == 1:  # nothing to compare with
            ratio = counts[True][word]
        if ratio > 1:
            promise[word] = log(ratio) * specificity(word)
    best = sorted(promise, key=lambda word: -promise[word] * counts[True][word])[:MAX_WORDS]
    return {word: promise[word] for word in best}


def _values(
    examples: list[Example], scales: dict[str, float], model: WordWeights
) -> sparse.csr_array:
    column = {word: number for number, word in enumerate(scales)}
    rows, columns, values = list[int](), list[int](), list[float]()
    for row, example in enumerate(examples):
        unit = _TYPICAL / length_scale(len(example.terms), model.length_power)
        for part, value in ((example.body, unit), (example.subject, unit * model.subject_factor)):
            found = [column[word] for word in part if word in column]
            columns += found
            rows += [row] * len(found)
            values += [value] * len(found)
    x = sparse.csr_array((values, (rows, columns)), shape=(len(examples), len(scales)))
    x.data *= np.array(list(scales.values()))[x.indices]
    return x


def _fit(
    x: sparse.csr_array,
    labels: NDArray[np.bool_],
    importance: Floats,
    start: Floats,
    penalty: float,
    threshold_bounds: tuple[float, float | None],
) -> Floats:
    """A threshold, then weights that are not negative and stay near those of `start`."""
    signs, transposed = np.where(labels, 1, -1), x.T

    def loss(guess: Floats) -> tuple[float, Floats]:
        margins = signs * (x @ guess[1:] - guess[0])
        pulls = signs * importance * special.expit(-margins)
        drift = (guess - start)[1:]
        value = penalty / 2 * drift @ drift - importance @ special.log_expit(margins)
        return value, np.append(pulls.sum(), penalty * drift - transposed @ pulls)

    bounds = [threshold_bounds, *[(0, None)] * x.shape[1]]
    options = {"ftol": 1e-6}
    return np.asarray(optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x)


def _as_model(found: Floats, scales: dict[str, float], like: WordWeights) -> WordWeights:
    weights = (found[1:] * list(scales.values()) * _TYPICAL).round(2).tolist()
    ranked = sorted(zip(scales, weights, strict=True), key=lambda pair: -pair[1])
    words = {word: weight for word, weight in ranked if weight}
    return like.model_copy(update={"threshold": round(float(found[0]), 3), "words": words})
