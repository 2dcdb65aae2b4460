"""Score a message from all that is known of a user, and learn from what happens to it."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from msgspec import Struct, field, structs

from emailvalet.learning.encoding import Recency
from emailvalet.learning.valet import cues, relations, tallies, traits
from emailvalet.learning.valet.context import Context, Envelope, Setting
from emailvalet.learning.valet.cues import Features
from emailvalet.learning.valet.personal import Habits, Keys, Wishes
from emailvalet.learning.valet.prior import Prior, Pulls
from emailvalet.learning.valet.reading import Reading
from emailvalet.learning.valet.tallies import Tallies
from emailvalet.learning.winnow import Winnow
from emailvalet.learning.words import chunks
from emailvalet.schemas.events import Sign
from emailvalet.schemas.profile import Profile

MAX_EXPERTS = 2**16
PRUNE_EVERY = 512  # received messages
# In log-odds. The prior's training mail has no marked bulk mail to learn from, so this is assumed.
BULK = -1.2
HOPELESS = -3.5  # Winnow's vote costs time, and is too slight to matter below this


class Example(Struct, array_like=True, gc=False):
    """A message as it was scored. Its keys and log-odds stay true when the prior is replaced."""

    keys: Keys
    experts: bytes  # the keys of those that Winnow asked
    prior: float
    vote: float
    received: int  # how many messages came before


class Stored(Struct, array_like=True):
    context: Context = field(default_factory=Context)
    tallies: "tallies.Stored | None" = None
    habits: dict[int, float] = field(default_factory=dict)
    wishes: dict[int, float] = field(default_factory=dict)
    winnow: bytes = b""
    name: str = ""


@dataclass(slots=True)
class Judgement:
    score: float
    pulls: Pulls
    lifts: tallies.Counts
    features: Features
    reading: Reading
    setting: Setting
    example: Example


class Model:
    def __init__(self, prior: Prior, stored: Stored | None = None) -> None:
        stored = stored or Stored()
        self.context = stored.context
        self._prior = prior
        self._tallies = Tallies(stored.tallies)
        self._habits = Habits(stored.habits)
        self._wishes = Wishes(stored.wishes)
        self._winnow = Winnow.load(stored.winnow) if stored.winnow else Winnow(MAX_EXPERTS)
        self._name = stored.name  # the user's own, as their sent mail gives it

    def stored(self) -> Stored:
        weights = self._habits.weights, self._wishes.weights
        return Stored(
            self.context, self._tallies.stored(), *weights, self._winnow.dump(), self._name
        )

    def judge(self, reading: Reading, profile: Profile) -> Judgement:
        """Changes nothing. Follow it with `receive`."""
        letter, envelope = reading.letter, reading.envelope
        setting = self.context.setting(envelope)
        features = {
            **reading.outside,
            **cues.naming(letter, _names(profile.full_name, self._name, profile.addresses)),
            **reading.inside,
            **relations.conversation(envelope, setting),
            **relations.correspondent(envelope, setting, self.context),
            **self.context.activity.features(envelope),
        }
        found = traits.keys_of(letter, envelope, setting, features)
        body = len(found) + len(reading.subject)
        keys = Keys(found + reading.subject + reading.opening, len(found), body)
        counts = self._tallies.of(keys.all)
        rates, lifts = tallies.rates(counts, keys.subject, keys.body)
        features |= rates

        prior, pulls = self._prior.weigh(features)
        if features["bulk.marked"]:
            prior, pulls["bulk"] = prior + BULK, pulls.get("bulk", 0.0) + BULK
        vote = 0.0
        if prior > HOPELESS:
            vote = 2 * self._winnow.ask(np.frombuffer(reading.experts, np.uint32)) - 1
        habits, vote_pull = self._habits.pulls(keys, counts, vote)
        personal = _by_topic(habits.tolist(), keys, vote_pull)
        personal["wishes"] = self._wishes.pull(keys)
        for topic, pull in personal.items():
            pulls[topic] = pulls.get(topic, 0.0) + pull
        odds = min(max(prior + sum(personal.values()), -30), 30)
        example = Example(keys, reading.experts, prior, vote, self._tallies.received)
        score = 1 / (1 + math.exp(-odds))
        return Judgement(score, pulls, lifts, features, reading, setting, example)

    def receive(self, envelope: Envelope, ident: str, keys: list[int]) -> None:
        self.context.receive(envelope, ident)
        self._tallies.receive(keys)
        if self._tallies.received % PRUNE_EVERY == 0:
            self._habits.prune()

    def send(self, envelope: Envelope, keys: list[int], name: str) -> None:
        self.context.send(envelope)
        self._tallies.write(keys)
        self._name = name or self._name

    def learn(self, example: Example, sign: Sign, replaces: Sign | None) -> None:
        keys, vote = example.keys, example.vote
        if change := sign.wanted - bool(replaces and replaces.wanted):
            self._tallies.want(keys.all, example.received, change)
        reverses = replaces is not None and replaces.wanted != sign.wanted
        counts = self._tallies.of(keys.all)
        self._habits.learn(keys, counts, vote, example.prior, sign.wanted, reverses)
        self._winnow.teach(np.frombuffer(example.experts, np.uint32), sign.wanted)
        if sign.explicit:
            habits, vote_pull = self._habits.pulls(keys, counts, vote)
            self._wishes.learn(keys, counts, example.prior + habits.sum() + vote_pull, sign.wanted)
        elif sign.wanted:
            self._wishes.relent(keys)

    def recency(self, envelope: Envelope) -> Recency:
        author = self.context.setting(envelope).author
        lasts = self.context.activity.last, author.last_from, author.last_to
        return Recency(*(abs(envelope.at - last) for last in lasts))


def read_sent(reading: Reading) -> tuple[Envelope, list[int], str]:
    """What `Model.send` takes."""
    name = _given_name(reading.letter.author.name) if reading.envelope.is_mine else ""
    envelope = structs.replace(reading.envelope, is_mine=True)
    return envelope, [traits.EVERYTHING, *reading.subject, *reading.opening], name


def _by_topic(pulls: list[float], keys: Keys, vote: float) -> Pulls:
    return {
        "usual": pulls[0],
        "sender": sum(pulls[1:4]),
        "company": sum(pulls[4:6] + pulls[traits.COUNT : keys.subject]),
        "kind": sum(pulls[6 : traits.COUNT]) + vote,
        "subject": sum(pulls[keys.subject : keys.body]),
        "words": sum(pulls[keys.body :]),
    }


@lru_cache(maxsize=1024)
def _names(full_name: str, learned: str, addresses: Collection[str]) -> frozenset[str]:
    """What people call the user. An address is a poor guide, and serves only until we know."""
    known = {_given_name(full_name), learned} - {""}
    guessed = {_given_name(address.partition("@")[0]) for address in addresses} - {""}
    return frozenset(known or guessed)


def _given_name(name: str) -> str:
    """Also of "Ruiz, Ana"."""
    parts = [part.decode().lower() for part in chunks(name.rpartition(",")[2][:100])]
    return next((part for part in parts if len(part) > 1), "")
