"""Learn a filter from examples. No learner is shown a word that may not be shared."""

from collections import Counter
from collections.abc import Iterable, Set
from typing import Any

import numpy as np

from emailvalet import learning
from emailvalet.failure import Failure
from emailvalet.learning.c45 import learn_tree
from emailvalet.learning.encoding import Bag
from emailvalet.learning.filters import LEARNERS
from emailvalet.learning.filters.conservative import learn_weights
from emailvalet.learning.filters.examples import MIN_MESSAGES, Labelled, shareable_words
from emailvalet.learning.information import information_gain
from emailvalet.learning.ripper import learn_rules
from emailvalet.schemas.filter import (
    MAX_CONDITIONS,
    MAX_NAME,
    MAX_RULES,
    SUBJECT,
    Filter,
    WordRule,
    WordRules,
    WordWeights,
)

TREE_WORDS = 100
_LINEAR_WORDS = 1000
_RIPPER_VARIANTS: dict[str, dict[str, Any]] = {
    "ripper": {},
    "ripper-negative": {"classes": "negative"},
    "ripper-both": {"classes": "both"},
    "ripper-negations": {"negations": True},
}
_CORRELATIONS = {"c45": 0, "c45-positive": 1, "c45-negative": -1}


def train(
    labelled: Labelled, name: str = "", learner: str = "valet", tree_words: int = TREE_WORDS
) -> Filter:
    """`tree_words` is how many words C4.5 may choose from."""
    _check(labelled, learner)
    model: WordWeights | WordRules
    if learner in _RIPPER_VARIANTS:
        model = _ripper(labelled, _RIPPER_VARIANTS[learner])
    elif learner in _CORRELATIONS:
        model = _tree(labelled, best_terms(labelled, tree_words, _CORRELATIONS[learner]))
    elif learner in learning.INCREMENTAL:
        model = _linear(labelled, learner)
    else:
        model = learn_weights(labelled)
    shown = "".join(filter(str.isprintable, name))[:MAX_NAME]
    return Filter(format="emailvalet-filter", version=1, name=shown, learner=learner, model=model)


def _check(labelled: Labelled, learner: str) -> None:
    if learner not in LEARNERS:
        raise Failure(f"there is no filter learner {learner!r}; choose from {', '.join(LEARNERS)}")
    matches = len({example for example, match in labelled if match})
    others = sum(not match for _, match in labelled)
    if matches < MIN_MESSAGES or not others:
        raise Failure(
            f"a filter needs at least {MIN_MESSAGES} different matching messages and 1 other, "
            f"and there are {matches:,} and {others:,}"
        )


def best_terms(labelled: Labelled, count: int, correlation: int = 0) -> list[str]:
    """By mutual information. A `correlation` of 1 or -1 admits only terms of that sign."""
    return _most_informative(_shareable_terms(labelled), labelled, count, correlation)


def _shareable_terms(labelled: Labelled) -> list[frozenset[str]]:
    words = shareable_words(example for example, _ in labelled)
    terms = words | {SUBJECT + word for word in words}
    return [example.terms & terms for example, _ in labelled]


def _most_informative(
    sets: Iterable[Set[str]], labelled: Labelled, count: int, correlation: int = 0
) -> list[str]:
    others, matches = counts = Counter[str](), Counter[str]()
    for terms, (_, match) in zip(sets, labelled, strict=True):
        counts[match].update(terms)
    positives = sum(match for _, match in labelled)
    negatives = len(labelled) - positives
    found = sorted(others.keys() | matches.keys())
    misses, hits = (np.array([side[term] for term in found], np.int64) for side in counts)
    ranked = np.argsort(-information_gain(hits, misses, positives, negatives), kind="stable")
    if correlation:
        ranked = ranked[np.sign(hits * negatives - misses * positives)[ranked] == correlation]
    return [found[number] for number in ranked[:count]]


def _ripper(labelled: Labelled, variant: dict[str, Any]) -> WordRules:
    examples = [{"terms": terms} for terms in _shareable_terms(labelled)]
    *rules, default = learn_rules(examples, [match for _, match in labelled], **variant)
    paths = [
        ([(test.value, test.relation == "has") for test in rule.conditions], rule.verdict)
        for rule in rules
    ]
    return _as_rules(paths, default.verdict)


def _tree(labelled: Labelled, terms: list[str]) -> WordRules:
    """A rule for each leaf that says "match". They exclude each other, so order is free."""
    x = np.array([[term in example.terms for term in terms] for example, _ in labelled], bool)
    leaves = learn_tree(x, np.array([match for _, match in labelled]))
    paths = [
        ([(terms[column], is_present) for column, is_present in leaf.path], True)
        for leaf in sorted(leaves, key=lambda leaf: -leaf.positives)
        if leaf.positives > leaf.negatives
    ]
    return _as_rules(paths, otherwise=False)


def _as_rules(paths: list[tuple[list[tuple[str, bool]], bool]], otherwise: bool) -> WordRules:
    rules = [
        WordRule(
            has=[term for term, is_present in path if is_present][:MAX_CONDITIONS],
            lacks=[term for term, is_present in path if not is_present][:MAX_CONDITIONS],
            match=match,
        )
        for path, match in paths[:MAX_RULES]
    ]
    return WordRules(rules=rules, otherwise=otherwise)


def _linear(labelled: Labelled, learner: str) -> WordWeights:
    """Each incremental learner adds up the evidence of words, so its weights can be read off."""
    shareable = shareable_words(example for example, _ in labelled)
    sets = [(example.subject | example.body) & shareable for example, _ in labelled]
    words = set(_most_informative(sets, labelled, _LINEAR_WORDS))
    model = learning.learner_class(learner)()
    # Winnow recalls only the latest labels, so the two classes must come mixed.
    for number in np.random.default_rng(0).permutation(len(labelled)):
        example, match = labelled[number]
        model.learn_one(Counter([*example.subject & words, *example.body & words]), match)
    blank = model.margin(Bag.of({}))
    weights = {word: float(f"{model.margin(Bag.of({word: 1})) - blank:.4g}") for word in words}
    ranked = dict(sorted(weights.items(), key=lambda pair: (-pair[1], pair[0])))
    return WordWeights(threshold=round(-blank, 4), length_power=0, subject_factor=1, words=ranked)
