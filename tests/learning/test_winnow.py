import random
from collections import defaultdict
from fractions import Fraction
from itertools import combinations, product

import pytest

from emailvalet.learning import Winnow
from emailvalet.learning.encoding import Bag, encode
from emailvalet.learning.experts import keys_of
from emailvalet.schemas.message import Address
from tests.learning.invented import START, message


def bag(*tokens):
    return Bag.of(dict.fromkeys(tokens, 1))


def properties(tokens):
    return keys_of(tokens.ids)


def taught(*lessons, **options):
    model = Winnow(**options)
    for tokens, wanted in lessons:
        model.learn(bag(*tokens), wanted)
    return model


def test_a_worked_example():
    model = taught(("a", True), ("b", False), ("c", False))
    assert model.evidence(bag("a", "b", "c", "new")) == (1, 2)
    # The vote of 1 to 2 is wrong: a gains a half, b and c lose a third, and d is hired.
    model.learn(bag(*"abcd"), True)
    assert model.evidence(bag("a")) == (3 / 2, 0)
    assert model.evidence(bag("d")) == (1, 0)
    assert sum(model.evidence(bag("b"))) == pytest.approx(2 / 3)
    # Now the vote is right, so no weight moves.
    model.learn(bag(*"ab"), True)
    assert model.evidence(bag(*"ab")) == pytest.approx((3 / 2 + 2 / 3, 0))


def test_an_expert_recalls_only_five_labels():
    labels = [False] * 10 + [True, True, True, False, False]
    assert taught(*[("a", label) for label in labels]).score(bag("a")) == 1
    assert taught(*[("a", label) for label in [*labels, False]]).score(bag("a")) == 0


def test_it_agrees_with_the_papers_text_written_out_plainly():
    chance, model = random.Random(1), Winnow()
    seen, weights = defaultdict(list), defaultdict(lambda: Fraction(1))
    for _ in range(400):
        tokens = {f"w{int(chance.paretovariate(0.3))}" for _ in range(12)}
        wanted = ("w2" in tokens) != (chance.random() < 0.2)
        recent = {token: seen[token][-5:] for token in tokens if seen[token]}
        votes = {
            t: r[-1] if 2 * sum(r) == len(r) else 2 * sum(r) > len(r) for t, r in recent.items()
        }
        pro, contra = (sum(weights[t] for t in votes if votes[t] == side) for side in (True, False))
        assert model.evidence(bag(*tokens)) == pytest.approx((float(pro), float(contra)))
        if (pro > contra) != wanted:
            for token, vote in votes.items():
                weights[token] *= Fraction(3, 2) if vote == wanted else Fraction(2, 3)
        for token in tokens:
            seen[token].append(wanted)
        model.learn(bag(*tokens), wanted)


def test_exactly_the_papers_pairs_get_an_expert():
    pairs = {
        *product(["time"], ["dayname", "daytype", "length", "subject", "from"]),
        *product(["from", "to"], ["to", "tocc", "subject"]),
        *[("tocc", "tocc"), ("tocc", "subject"), ("subject", "subject")],
    }
    fields = ["time", "dayname", "daytype", "length", "from", "to", "tocc", "subject", "body"]
    tokens = [(field, value) for field in [*fields, "lastmailto"] for value in "xy"]
    everything = set(properties(bag(*map(":".join, tokens))).tolist())
    expected = set()
    for one, other in combinations(tokens, 2):
        keys = properties(bag(":".join(one), ":".join(other))).tolist()
        assert len(keys) == 2 + bool({(one[0], other[0]), (other[0], one[0])} & pairs)
        expected.update(keys)
    assert everything == expected


def test_pairs_do_not_explode_for_a_huge_message():
    chance = random.Random(0)
    many = " ".join("".join(chance.choices("bcdfghjk", k=7)) for _ in range(32_000))
    crowd = [Address(address=f"u{n}@h{n}.example.org") for n in range(5000)]
    assert len(properties(encode(message(many, many, to=crowd, cc=crowd), START))) < 6000


def test_a_full_table_keeps_the_experts_in_use():
    lessons = [(["regular", *(f"{n}-{k}" for k in range(20))], True) for n in range(200)]
    model = taught(*lessons, max_experts=256)
    assert model.evidence(bag("regular", "199-0")) == (2, 0)
    assert model.evidence(bag("0-0")) == (0, 0)


def test_a_new_model_is_tiny():
    assert len(Winnow().dump()) < 2000
