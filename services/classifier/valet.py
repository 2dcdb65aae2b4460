"""One user's model and context: score each message, explain it, learn from each label."""

import json
from collections.abc import Iterable
from typing import Any, Self
from zlib import crc32

from river import linear_model, optim

from emailvalet.schemas.events import (
    Action,
    MailArrived,
    MessageLabelled,
    MessageScored,
    UserWrote,
)
from emailvalet.schemas.profile import Profile


class Valet:
    def __init__(self) -> None:
        self.journal: list[bytes] = []
        self._received: dict[str, list[str]] = {}
        self._model = linear_model.LogisticRegression(optim.SGD(0.1), intercept_lr=0)

    def decide(self, mail: MailArrived, profile: Profile) -> tuple[MessageScored, bytes]:
        message = mail.message
        words = [message.sender.key, *f"{message.subject} {message.text}".lower().split()[:50]]
        keys = sorted({crc32(word.encode()) for word in words})
        score = self._model.predict_proba_one(dict.fromkeys(map(str, keys), 1.0))[True]
        low: Action = "hold" if profile.mode == "auto" else "notify"
        self._record(["received", message.message_id, mail.id])
        scored = MessageScored(
            id=mail.id,
            user=mail.user,
            at=mail.at,
            message=message,
            score=score,
            action="forward" if score >= 0.5 else low,
            reasons=["its sender and words"],
        )
        return scored, json.dumps(keys).encode()

    def note_sent(self, mail: MailArrived, profile: Profile) -> UserWrote:
        answered = self._received.get(mail.message.in_reply_to, [])
        return UserWrote(id=mail.id, user=mail.user, at=mail.at, replied_to=answered)

    def learn(self, label: MessageLabelled, example: bytes) -> None:
        self._record(["label", json.loads(example), label.sign.wanted])

    def snapshot(self) -> bytes:
        return json.dumps([1, self._received, self._model.weights]).encode()

    @classmethod
    def restore(cls, snapshot: bytes | None, journal: Iterable[bytes]) -> Self:
        valet = cls()
        if snapshot is not None:
            _, valet._received, weights = json.loads(snapshot)
            valet._model._weights.update(weights)
        for entry in journal:
            valet._apply(json.loads(entry))
        return valet

    def _record(self, entry: list[Any]) -> None:
        self.journal.append(json.dumps(entry).encode())
        self._apply(entry)

    def _apply(self, entry: list[Any]) -> None:
        kind, key, value = entry
        if kind == "label":
            self._model.learn_one(dict.fromkeys(map(str, key), 1.0), value)
        elif key:
            self._received.setdefault(key, []).append(value)
