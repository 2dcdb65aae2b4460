"""One user's model and context: score each message, explain it, learn from each label."""

from collections.abc import Iterable
from typing import Self

from msgspec import Struct, msgpack

from emailvalet import learning
from emailvalet.failure import Failure
from emailvalet.learning.encoding import Bag, encode
from emailvalet.learning.incremental import Incremental
from emailvalet.learning.valet import model, reasons
from emailvalet.learning.valet.budget import Budget
from emailvalet.learning.valet.context import Envelope, post_key
from emailvalet.learning.valet.prior import Prior, shipped
from emailvalet.learning.valet.reading import Reading
from emailvalet.schemas.events import (
    Action,
    MailArrived,
    MessageLabelled,
    MessageScored,
    Sign,
    UserWrote,
)
from emailvalet.schemas.profile import Profile

# What is stored is arrays of fields, so a later release may add fields at the end, with defaults.
VERSION = 1


class _Example(Struct, array_like=True, tag=VERSION):
    own: model.Example
    learner: str = ""  # another that the user chose, and what it saw
    bag: bytes = b""


class _Received(Struct, array_like=True, tag="received"):
    envelope: Envelope
    id: str
    keys: list[int]
    score: float


class _Sent(Struct, array_like=True, tag="sent"):
    envelope: Envelope
    keys: list[int]
    name: str


class _Labelled(Struct, array_like=True, tag="labelled"):
    example: _Example
    sign: Sign
    replaces: Sign | None


class _Snapshot(Struct, array_like=True):
    version: int
    labels: int
    model: model.Stored
    scores: list[tuple[float, float]]
    learners: dict[str, bytes]


class _Header(Struct, array_like=True):
    version: int


_Change = _Received | _Sent | _Labelled
_CHANGE: msgpack.Decoder[_Change] = msgpack.Decoder(_Change)
_EXAMPLE = msgpack.Decoder(_Example)


class Valet:
    """It does no I/O and reads no clock. The caller stores `journal`, and then clears it."""

    def __init__(self, prior: Prior | None = None) -> None:
        self.journal: list[bytes] = []
        self.budget = Budget()
        self._labels = 0  # how many were learned, so that a repeat can be detected from outside
        self._model = model.Model(prior or shipped())
        self._learners: dict[str, Incremental] = {}

    def decide(self, reading: Reading, profile: Profile) -> tuple[MessageScored, bytes]:
        """Score received mail. Keep the bytes, which `learn` needs with the message's label."""
        mail, envelope = reading.mail, reading.envelope
        judged = self._model.judge(reading, profile)
        score, example = judged.score, _Example(judged.example)
        if profile.learner != "valet":
            bag = encode(mail.message, reading.letter.when, self._model.recency(envelope))
            score = self._learner(profile.learner).score(bag)
            example.learner, example.bag = profile.learner, bag.to_bytes()
        self._record(_Received(envelope, mail.id, judged.example.keys.all, score))
        forwarded = self.budget.cost() < profile.pages_per_day
        otherwise: Action = "hold" if profile.mode == "auto" else "notify"
        scored = MessageScored(
            id=mail.id,
            user=mail.user,
            at=mail.at,
            message=mail.message,
            seen=mail.seen,
            score=score,
            action="forward" if forwarded else otherwise,
            reasons=(
                [f"scored by {example.learner}, from its words and headers"]
                if example.learner
                else reasons.explain(judged, forwarded)
            ),
        )
        return scored, msgpack.encode(example)

    def note_sent(self, reading: Reading) -> UserWrote:
        mail, sent = reading.mail, _Sent(*model.read_sent(reading))
        answered = self._model.context.setting(sent.envelope).parent.ids
        if not self._has(mail):
            self._record(sent)
        return UserWrote(id=mail.id, user=mail.user, at=mail.at, replied_to=list(answered))

    def learn(self, label: MessageLabelled, example: bytes) -> None:
        self._record(_Labelled(_EXAMPLE.decode(example), label.sign, label.replaces))

    def has_met(self, mail: MailArrived) -> bool:
        """Whether history holds nothing new here: it is known, or older than what was forgotten."""
        return self._has(mail) or mail.at < self._model.context.horizon

    def snapshot(self) -> bytes:
        learners = {name: learner.dump() for name, learner in sorted(self._learners.items())}
        scores = list(self.budget.recent)
        return msgpack.encode(
            _Snapshot(VERSION, self._labels, self._model.stored(), scores, learners)
        )

    @classmethod
    def restore(cls, snapshot: bytes | None, journal: Iterable[bytes]) -> Self:
        valet = cls()
        if snapshot is not None:
            if msgpack.decode(snapshot, type=_Header).version > VERSION:
                raise Failure("this user's model was stored by a newer EmailValet: upgrade")
            stored = msgpack.decode(snapshot, type=_Snapshot)
            valet._model = model.Model(shipped(), stored.model)
            valet.budget = Budget(stored.scores)
            valet._labels = stored.labels
            for name, state in stored.learners.items():
                valet._learners[name] = learning.learner_class(name).load(state)
        for entry in journal:
            valet._apply(_CHANGE.decode(entry))
        return valet

    def _has(self, mail: MailArrived) -> bool:
        post = self._model.context.posts.get(post_key(mail))
        return post is not None and (post.was_sent if mail.folder == "sent" else bool(post.ids))

    def _record(self, change: _Change) -> None:
        self._apply(change)
        self.journal.append(msgpack.encode(change))

    def _apply(self, change: _Change) -> None:
        if isinstance(change, _Received):
            self._model.receive(change.envelope, change.id, change.keys)
            self.budget.add(change.envelope.at, change.score)
        elif isinstance(change, _Sent):
            self._model.send(change.envelope, change.keys, change.name)
        else:
            example = change.example
            self._labels += 1
            self._model.learn(example.own, change.sign, change.replaces)
            if example.learner:
                self._learner(example.learner).learn(
                    Bag.from_bytes(example.bag), change.sign.wanted
                )

    def _learner(self, name: str) -> Incremental:
        if name not in self._learners:
            self._learners[name] = learning.learner_class(name)()
        return self._learners[name]
