import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emailvalet.learning import induction
from emailvalet.learning.ripper import learn_rules
from emailvalet.learning.rules import Coverage, first_to_fire


def sample(concept, size=600, noise=0.0, seed=0, rare_words=0):
    chance = random.Random(seed)
    examples = [
        {
            "body": {word for word in "abcdefgh" if chance.random() < 0.4}
            | {f"w{chance.randrange(600)}" for _ in range(rare_words)},
            "length": chance.randrange(20),
            "dayname": chance.choice(["mon", "tue", "wed"]),
        }
        for _ in range(size)
    ]
    return examples, [concept(x) != (chance.random() < noise) for x in examples]


def two_reasons(x):
    return {"a", "b"} <= x["body"] or (x["length"] >= 15 and x["dayname"] == "mon")


def conditions(rules):
    return {frozenset(map(str, rule.conditions)) for rule in rules[:-1]}


@pytest.mark.parametrize("noise", [0, 0.05])
def test_it_recovers_rules_over_sets_numbers_and_names(noise):
    rules = learn_rules(*sample(two_reasons, 1500, noise))
    assert conditions(rules) >= {
        frozenset({'body has "a"', 'body has "b"'}),
        frozenset({"length >= 15", 'dayname is "mon"'}),
    }
    assert sum(rule.right for rule in rules[2:-1]) <= 200 * noise  # of about 60 flipped labels


def test_it_does_not_memorise_pure_noise():
    *rules, default = learn_rules(*sample(lambda x: False, noise=0.3, rare_words=5))
    assert sum(rule.right for rule in rules) < default.wrong / 5


def test_a_low_loss_ratio_forwards_more():
    examples, labels = sample(two_reasons, noise=0.2)
    forwarded = []
    for ratio in (0.1, 1, 10):
        rules = learn_rules(examples, labels, loss_ratio=ratio)
        forwarded.append(sum(first_to_fire(rules, x).verdict for x in examples))
    assert forwarded[0] > forwarded[1] > forwarded[2]


def test_absent_words_are_tested_only_on_request():
    data = sample(lambda x: "a" in x["body"] and "b" not in x["body"])
    assert conditions(learn_rules(*data, negations=True)) == {
        frozenset({'body has "a"', 'body lacks "b"'})
    }
    assert not any("lacks" in str(rule) for rule in learn_rules(*data))


def test_rules_for_the_negative_class_say_yes_by_default():
    rule, default = learn_rules(*sample(lambda x: "a" not in x["body"]), classes="negative")
    assert str(rule).startswith('if body has "a" then no') and default.verdict


def test_of_rules_for_both_classes_the_lowest_laplace_error_wins():
    examples = [{"body": {"a"}}] * 30 + [{"body": {"b"}}] * 60 + [{"body": set()}] * 3
    rules = learn_rules(examples, [True] * 30 + [False] * 60 + [True] * 3, classes="both")
    assert [rule.error for rule in rules[:2]] == [1 / 62, 1 / 32]
    assert not first_to_fire(rules, {"body": {"a", "b"}}).verdict
    assert first_to_fire(rules, {}).verdict  # as most of what no rule covered


def test_the_shortcut_in_the_search_changes_no_rule(monkeypatch):
    data = sample(two_reasons, noise=0.1, rare_words=10)
    quick = learn_rules(*data)
    monkeypatch.setattr(induction, "_FIRST_LOOK", 10**9)
    assert learn_rules(*data) == quick


@settings(max_examples=40)
@given(st.integers(0, 150), st.integers())
def test_the_bits_say_what_the_conditions_say(size, seed):
    examples, labels = sample(two_reasons, size, seed=seed)
    examples = [{k: v for k, v in x.items() if v not in (3, "tue")} for x in examples]  # missing
    coverage = Coverage(examples, labels, negations=True)
    for number, condition in enumerate(coverage.conditions):
        passed = [y for x, y in zip(examples, labels, strict=True) if condition.holds(x)]
        assert (coverage.passing(number) & coverage.targets).bit_count() == sum(passed)
        assert coverage.passing(number).bit_count() == len(passed)
