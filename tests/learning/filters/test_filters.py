import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emailvalet.failure import Failure
from emailvalet.learning.filters import LEARNERS
from emailvalet.learning.filters.adapting import adapt
from emailvalet.learning.filters.describing import describe
from emailvalet.learning.filters.examples import Example
from emailvalet.learning.filters.matching import Adapted, Matcher
from emailvalet.learning.filters.training import best_terms, train
from emailvalet.learning.filters.transfer import mistakes
from emailvalet.schemas.filter import Filter
from tests.learning.invented import TOPICS, about, labelled, message

every_learner = pytest.mark.parametrize("learner", LEARNERS)
TAUGHT = labelled(about("outage", 80), about("garden", 80))
FILTERS = {learner: train(TAUGHT, "outages", learner) for learner in LEARNERS}
WORDS = [*TOPICS["outage"].split()[:4], *TOPICS["garden"].split()[:2], "zebra", "x@example.org"]
phrases = st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join)
any_mail = st.builds(message, phrases, phrases)


def fires(each, mail):
    (verdict,) = Matcher([each]).judge(mail)
    return verdict


@every_learner
def test_an_exported_filter_tells_new_mail_apart(learner):
    new = labelled(about("outage", 50, seed=1), about("garden", 50, seed=1))
    assert mistakes(Filter.from_file(FILTERS[learner].to_file()), new).mean() < 0.1


def test_only_conservative_filters_ignore_a_topic_that_they_never_saw():
    unseen = labelled([], about("choir", 20))
    for learner in ("valet", "ripper", "c45-positive"):
        assert not mistakes(FILTERS[learner], unseen).any()
    for learner in ("ripper-negative", "c45-negative"):
        assert mistakes(FILTERS[learner], unseen).all()


def test_a_handful_of_examples_is_enough_for_the_default():
    learned = train(labelled(about("outage", 8), about("garden", 3)))
    assert mistakes(learned, labelled(about("outage", 20, 1), about("choir", 20))).mean() <= 0.1


@every_learner
def test_a_file_holds_no_rare_word_and_no_address(learner):
    secret = about("outage", 3, seed=2, extra="zanzibar")
    signed = about("outage", 30, extra="Write to <quillon.vexley@korvath.example.org>")
    file = train(labelled(signed + secret * 5, about("garden", 30)), "", learner).to_file()
    assert not re.search(rb"zanzibar|quillon|vexley|korvath|exampl|@", file)


@every_learner
def test_the_description_names_every_word_in_the_file(learner):
    model = FILTERS[learner].model
    held = getattr(model, "words", None) or [t for r in model.rules for t in r.has + r.lacks]
    shown = set(re.findall(r"\w+", " ".join(describe(FILTERS[learner]))))
    assert held and {term.removeprefix("subject:") for term in held} <= shown


def test_words_can_be_held_to_one_sign_of_correlation():
    data = labelled([message(text="disk " + "z" * n) for n in range(2, 8)], about("garden", 20))
    assert best_terms(data, 5, 1) == ["disk"]
    assert "disk" not in best_terms(data, 5, -1) and best_terms(data, 1) == ["disk"]


@pytest.mark.parametrize(
    ("data", "learner", "cause"),
    [
        (TAUGHT[:80], "valet", "are 80 and 0"),
        (TAUGHT[:1] * 9 + TAUGHT[80:], "ripper", "are 1 and 80"),
        (TAUGHT, "oracle", "no filter learner"),
        (labelled([message(text="z" * n) for n in range(2, 9)], [message()]), "valet", "no word"),
    ],
)
def test_hopeless_training_names_its_cause(data, learner, cause):
    with pytest.raises(Failure, match=cause):
        train(data, "", learner)


def by_the_file(model, example):
    if model.kind == "weights":
        body, subject = (
            sum(model.words.get(w, 0) for w in p) for p in (example.body, example.subject)
        )
        bar = model.threshold * (len(example.terms) + 10) ** model.length_power
        return body + model.subject_factor * subject > bar
    fits = (
        r for r in model.rules if example.terms >= set(r.has) and example.terms.isdisjoint(r.lacks)
    )
    return next((rule.match for rule in fits), model.otherwise)


@given(any_mail)
def test_one_matcher_does_what_each_file_says(mail):
    expected = [by_the_file(each.model, Example.of(mail)) for each in FILTERS.values()]
    assert Matcher(list(FILTERS.values())).judge(mail) == expected


def test_no_filters_give_no_verdicts():
    assert Matcher([]).judge(message("disk")) == []


@given(st.text(), st.text())
def test_an_example_survives_storage(subject, text):
    example = Example.of(message(subject, text))
    assert Example.from_bytes(example.to_bytes()) == example


@settings(max_examples=25)
@given(st.lists(st.text(min_size=2), min_size=1, max_size=5))
def test_words_in_any_script_make_a_valid_file(texts):
    matches = [message(text=" ".join([*texts, "disk", "z" * n])) for n in range(2, 8)]
    learned = train(labelled(matches, [message(text="tulip")]), texts[0])
    assert Filter.from_file(learned.to_file()) == learned


@pytest.mark.parametrize("learner", ["valet", "ripper-negative", "c45", "naive-bayes"])
@settings(max_examples=40)
@given(st.lists(st.tuples(any_mail, st.booleans()), max_size=8))
def test_the_latest_correction_of_each_message_comes_out_right(learner, corrections):
    adapted = adapt(FILTERS[learner], [(Example.of(mail), match) for mail, match in corrections])
    adapted = Adapted.model_validate_json(adapted.model_dump_json())
    latest = {Example.of(mail).terms: (mail, match) for mail, match in corrections}
    assert all(fires(adapted, mail) == match for mail, match in latest.values())


def test_a_correction_reaches_similar_mail_and_stays_out_of_the_shared_filter():
    text = "zanzibar ferry delayed harbour storm warning"
    adapted = adapt(FILTERS["valet"], labelled([message("ferry", text)], []))
    assert fires(adapted, message("ferry", text + " lifted"))
    assert not fires(adapted, message("ferry", "tickets booked"))
    assert b"zanzibar" not in adapted.filter.to_file()


def test_several_corrections_teach_the_default_filter_new_words():
    adapted = adapt(FILTERS["valet"], labelled(about("choir", 12), []))
    new = labelled(about("choir", 20, seed=1) + about("outage", 20, 1), about("budget", 20))
    assert mistakes(adapted.filter, new).mean() <= 0.1 < mistakes(FILTERS["valet"], new).mean()


def test_the_order_of_the_examples_hardly_matters():
    shuffled = train(random.Random(0).sample(TAUGHT, len(TAUGHT)))
    new = labelled(about("outage", 30, seed=3), about("budget", 30))
    assert (mistakes(shuffled, new) == mistakes(FILTERS["valet"], new)).all()
