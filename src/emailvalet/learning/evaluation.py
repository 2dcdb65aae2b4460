"""The first paper's experiment: train on the past, freeze, and judge on what came after."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from typing import Self

import numpy as np
from numpy.typing import NDArray

from emailvalet import learning
from emailvalet.failure import Failure
from emailvalet.learning import curves, encoding
from emailvalet.learning.curves import Point
from emailvalet.learning.encoding import Bag, Field, Recency
from emailvalet.learning.information import information_gain
from emailvalet.learning.ripper import rules_for
from emailvalet.learning.rules import Attributes, Coverage, Rule
from emailvalet.schemas.events import MailArrived

VOCABULARIES = (100, 250, 500, 1000, 2000, 4000, 8000)
LOSS_RATIOS = tuple(step / 20 for step in range(1, 41))
ABLATIONS = ("+body+date", "+body-date", "-body+date", "-body-date")
MIN_EACH = 5  # wanted and unwanted messages, in the training part and in the judged part


@dataclass(frozen=True, slots=True)
class Received:
    id: str
    at: float
    bag: Bag
    attributes: Attributes
    answered_at: float = math.inf


@dataclass(frozen=True)
class Split:
    training: list[Received]
    judged: list[Received]

    @classmethod
    def of(cls, mail: list[Received]) -> Self:
        cut = len(mail) * 2 // 3
        return cls(mail[:cut], mail[cut:])

    @property
    def frozen_at(self) -> float:
        return self.judged[0].at

    @property
    def known(self) -> list[bool]:
        """The training labels. A reply that came after the freeze could not have been known."""
        return [mail.answered_at < self.frozen_at for mail in self.training]

    @property
    def wanted(self) -> list[bool]:
        return [mail.answered_at < math.inf for mail in self.judged]


@dataclass(frozen=True)
class Result:
    points: list[Point]
    break_even: Point
    vocabulary: int | None = None
    rules: list[Rule] = field(default_factory=list)


def prepare(history: Iterable[MailArrived], timezone: tzinfo) -> Split:
    """Drop the first 5% of the received mail, and keep the last third of the rest for judging."""
    received = _read(history, timezone)
    replied = sum(mail.answered_at < math.inf for mail in received)
    if not replied:
        raise Failure(
            f"none of the {len(received):,} received messages has a reply in the sent mail, so "
            "there is nothing to learn; check that --sent holds your mail from the same period"
        )
    split = Split.of(received[len(received) // 20 :])
    for part, labels in (("first two thirds", split.known), ("last third", split.wanted)):
        if min(sum(labels), len(labels) - sum(labels)) < MIN_EACH:
            raise Failure(
                f"too few to judge: you replied to {sum(labels):,} of the {len(labels):,} messages "
                f"in the {part}, and it takes {MIN_EACH} with a reply and {MIN_EACH} without"
            )
    return split


def _read(history: Iterable[MailArrived], timezone: tzinfo) -> list[Received]:
    received: list[tuple[str, Received]] = []
    answers: dict[str, float] = {}
    heard_from: dict[str, float] = {}
    wrote_to: dict[str, float] = {}
    last_sent = never = -math.inf
    for mail in history:
        message, sender = mail.message, mail.message.sender.key
        if mail.folder == "sent":
            last_sent = mail.at
            wrote_to.update((address.key, mail.at) for address in message.to + message.cc)
            if message.in_reply_to:
                answers.setdefault(message.in_reply_to, mail.at)
            continue
        lasts = (last_sent, heard_from.get(sender, never), wrote_to.get(sender, never))
        heard_from[sender] = mail.at
        when = datetime.fromtimestamp(mail.at, timezone)
        bag = encoding.encode(message, when, Recency(*(mail.at - last for last in lasts)))
        seen = Received(mail.id, mail.at, bag, encoding.attributes(message, when))
        received.append((message.message_id, seen))
    return [replace(seen, answered_at=answers.get(key, math.inf)) for key, seen in received]


def ablate(split: Split, ablation: str) -> Split:
    fields, names = list[Field](), list[str]()
    if "-body" in ablation:
        fields, names = [Field.BODY], ["body"]
    if "-date" in ablation:
        fields, names = [*fields, *encoding.DATE_FIELDS], [*names, *encoding.DATE_ATTRIBUTES]

    def reduced(mail: Received) -> Received:
        kept = {name: value for name, value in mail.attributes.items() if name not in names}
        return replace(mail, bag=mail.bag.without(fields), attributes=kept)

    return Split(list(map(reduced, split.training)), list(map(reduced, split.judged)))


def run(learner: str, split: Split) -> Result:
    """Judge one of the paper's five learners."""
    if learner == "ripper":
        return _sweep_loss_ratio(split)
    if learner == "winnow":
        points = curves.thresholds(_scores(learner, split), split.wanted)
        return Result(points, curves.before_crossing(points))
    size = _choose_vocabulary(learner, Split.of(split.training), split.frozen_at)
    result = judge(_scores(learner, split, _by_information(split)[:size]), split.wanted)
    return replace(result, vocabulary=size)


def judge(scores: Sequence[float], wanted: Sequence[bool]) -> Result:
    points = curves.thresholds(scores, wanted)
    return Result(points, curves.closest(points))


def _scores(name: str, split: Split, vocabulary: NDArray[np.uint32] | None = None) -> list[float]:
    bags = [mail.bag for mail in split.training + split.judged]
    if vocabulary is not None:
        kept = np.isin(np.concatenate([bag.ids for bag in bags]), vocabulary)
        masks = np.split(kept, np.cumsum([len(bag.ids) for bag in bags[:-1]]))
        bags = [bag.where(mask) for bag, mask in zip(bags, masks, strict=True)]
    model = learning.learner_class(name)()
    for bag, wanted in zip(bags, split.known, strict=False):
        model.learn(bag, wanted)
    return [model.rank(bag) for bag in bags[len(split.training) :]]


def _choose_vocabulary(learner: str, trial: Split, now: float) -> int:
    wanted = [mail.answered_at < now for mail in trial.judged]
    if not any(wanted):
        return VOCABULARIES[len(VOCABULARIES) // 2]
    ranked = _by_information(trial)
    return max(
        VOCABULARIES,
        key=lambda size: judge(_scores(learner, trial, ranked[:size]), wanted).break_even.mean,
    )


def _by_information(split: Split) -> NDArray[np.uint32]:
    """The tokens of the training part, those that say most about the class first."""
    labels, bags = split.known, [mail.bag.ids for mail in split.training]
    ids, tokens = np.unique(np.concatenate(bags), return_inverse=True)
    is_wanted = np.repeat(labels, list(map(len, bags)))
    hits = [np.bincount(tokens[side], minlength=len(ids)) for side in (is_wanted, ~is_wanted)]
    gains = information_gain(hits[0], hits[1], sum(labels), len(labels) - sum(labels))
    return ids[np.argsort(-gains, kind="stable")]


def _sweep_loss_ratio(split: Split) -> Result:
    coverage = Coverage([mail.attributes for mail in split.training], split.known)
    passing: dict[object, NDArray[np.bool_]] = {}  # the forty rule sets share many conditions
    found: dict[Point, list[Rule]] = {}
    for ratio in LOSS_RATIOS:
        rules = list(rules_for(True, coverage, ratio, seed=0))
        forwarded = np.zeros(len(split.judged), bool)
        for rule in rules:
            for test in set(rule.conditions) - passing.keys():
                passing[test] = np.array([test.holds(mail.attributes) for mail in split.judged])
            forwarded |= np.all([passing[test] for test in rule.conditions], axis=0)
        found[curves.point_of(forwarded.tolist(), split.wanted)] = rules
    break_even = curves.before_crossing(found)
    return Result(list(found), break_even, rules=found[break_even])
