"""What holds for all five learners, and the arithmetic of the three that count words."""

import doctest
import inspect
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import base
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

from emailvalet.failure import Failure
from emailvalet.learning import TFIDF, NaiveBayes, PrTFIDF, Ripper, Winnow

INCREMENTAL = [NaiveBayes, TFIDF, PrTFIDF, Winnow]
every_learner = pytest.mark.parametrize("kind", [*INCREMENTAL, Ripper])
every_incremental = pytest.mark.parametrize("kind", INCREMENTAL)
any_tokens = st.dictionaries(
    st.sampled_from(["a", "b", "subject:c", "to:d", "é"]), st.integers(0, 300)
)


def stream(size, seed=0):
    chance = random.Random(seed)
    for _ in range(size):
        wanted = chance.random() < 0.4
        noise = {f"w{chance.randrange(40)}": chance.randint(1, 3) for _ in range(3)}
        yield noise | {"outage" if wanted else "lunch": 3}, wanted


def taught(model, lessons):
    for x, y in lessons:
        model.learn_one(x, y)
    return model


def answers(model):
    return [model.predict_proba_one(x)[True] for x, _ in stream(20, seed=9)]


@every_learner
def test_an_untrained_model_is_a_river_classifier_without_an_opinion(kind):
    assert isinstance(kind(), base.Classifier)
    assert kind().predict_proba_one({"a": 1}) == {False: 0.5, True: 0.5}
    assert set(answers(taught(kind(), stream(20)).clone())) == {0.5}


@every_learner
def test_it_learns_a_plain_preference(kind):
    model = taught(kind(), stream(200))
    assert sum(model.predict_one(x) == y for x, y in stream(100, seed=1)) >= 95


@every_learner
def test_predicting_changes_nothing(kind):
    asked = kind()
    for x, y in stream(30):
        asked.predict_proba_one(x | {"unseen": 1})
        asked.learn_one(x, y)
    assert answers(asked) == answers(taught(kind(), stream(30)))


@every_learner
@settings(max_examples=25)
@given(st.lists(st.tuples(any_tokens, st.booleans()), max_size=12), any_tokens)
def test_any_history_gives_probabilities(kind, lessons, x):
    found = taught(kind(), lessons).predict_proba_one(x)
    assert 0 <= found[True] <= 1 and found[True] + found[False] == pytest.approx(1)


@every_learner
def test_memory_is_bounded(kind):
    (limit,) = (name for name in kind()._get_params() if name.startswith("max_"))
    novel = [({f"{n}-{k}": 1 for k in range(5)}, n % 3 == 0) for n in range(1200)]
    small, large = (taught(kind(**{limit: 128}), novel[:size]) for size in (300, 1200))
    if kind is Ripper:
        assert sum(large.rules[-1][2:]) == 128
    else:
        assert len(large.dump()) < 1.4 * len(small.dump()) < 10_000


@every_learner
def test_the_example_in_its_docstring_runs(kind):
    result = doctest.testmod(inspect.getmodule(kind))
    assert result.attempted and not result.failed


@every_incremental
@pytest.mark.parametrize("before", [0, 1, 60])
def test_a_loaded_model_carries_on_as_the_original_does(kind, before):
    (limit,) = kind()._get_params()
    model = taught(kind(**{limit: 32}), stream(before))
    loaded = kind.load(model.dump())
    assert answers(taught(loaded, stream(40, 2))) == answers(taught(model, stream(40, 2)))


@every_incremental
def test_foreign_or_damaged_bytes_are_refused(kind):
    foreign = (TFIDF if kind is PrTFIDF else PrTFIDF)().dump()
    for data in (b"", b"junk", kind().dump()[:-30], foreign):
        with pytest.raises(Failure):
            kind.load(data)


def test_a_worked_example_of_prtfidf():
    lessons = [({"a": 3, "b": 1}, True), ({"a": 1, "b": 1}, False), ({"b": 1, "c": 4}, False)]
    # Pr(a|+) = 3/4, Pr(b|+) = 1/4, Pr(+) = 1/3; Pr(a|-) = 1/4, Pr(b|-) = 7/20, Pr(-) = 2/3.
    # So Pr(+|a) = (1/4) / (1/4 + 1/6) = 3/5, Pr(+|b) = (1/12) / (1/12 + 7/30) = 5/19, Pr(+|c) = 0.
    found = taught(PrTFIDF(), lessons).predict_proba_one({"a": 2, "b": 1, "c": 1, "unseen": 9})
    assert found[True] == pytest.approx(2 / 4 * 3 / 5 + 1 / 4 * 5 / 19)


@pytest.fixture
def counts():
    chance = np.random.default_rng(0)
    labels = chance.random(120) < 0.3
    return chance.poisson(chance.random((2, 25))[labels.astype(int)]), labels


def ours(kind, matrix, labels):
    rows = [{f"w{n}": count for n, count in enumerate(row) if count} for row in matrix.tolist()]
    model = taught(kind(), zip(rows[:80], labels[:80], strict=True))
    return [model.predict_proba_one(row)[True] for row in rows[80:]]


def test_naive_bayes_agrees_with_scikit_learn(counts):
    matrix, labels = counts
    theirs = MultinomialNB().fit(matrix[:80], labels[:80]).predict_proba(matrix[80:])[:, 1]
    assert ours(NaiveBayes, *counts) == pytest.approx(theirs)


def test_rocchio_agrees_with_scikit_learn(counts):
    matrix, labels = counts
    idf = TfidfTransformer(smooth_idf=False).fit(matrix[:80]).idf_ - 1
    centroids = NearestCentroid().fit(normalize(matrix[:80]) * idf, labels[:80]).centroids_
    cosines = cosine_similarity(matrix[80:] * idf, (16 * centroids - 4 * centroids[::-1]).clip(0))
    assert ours(TFIDF, *counts) == pytest.approx(cosines[:, 1] / cosines.sum(axis=1))
