"""The classes that a message falls into, each of which has its own rate of being wanted."""

from functools import lru_cache
from zlib import crc32

from emailvalet.learning.valet.context import NEVER, Envelope, Setting
from emailvalet.learning.valet.cues import Features, Letter

_FLAG = 1 << 32  # which no word's key has


@lru_cache(maxsize=4096)
def _key(trait: tuple[object, ...]) -> int:
    return _FLAG | crc32(ascii(trait).encode())


EVERYTHING = _key(())
# Their keys follow EVERYTHING in this order. Stored examples rely on the sender being first.
TRAITS = (
    *("sender.rate", "sender.kind", "sender.domain"),
    *("company.set", "company.first"),
    *("kind.rate", "kind.role", "kind.shape", "kind.size", "kind.newness", "kind.named"),
    *("kind.bulk", "kind.parent", "kind.starter", "subject.start", "words.start"),
)
SENDER = 1
COUNT = 1 + len(TRAITS)


def keys_of(letter: Letter, envelope: Envelope, setting: Setting, seen: Features) -> list[int]:
    """A key for everything, one for each of `TRAITS`, and one for each other recipient."""
    author, reply, others = envelope.author, letter.is_reply, envelope.to + envelope.cc
    part = 0 if reply else min(letter.part, 1)
    role = reply, seen["address.to"], seen["address.cc"]
    joined = setting.thread.my_last != NEVER
    found = (
        ("sender", author),
        ("sender kind", author, reply, part),
        ("domain", letter.author.key.rpartition("@")[2]),
        ("recipients", sum(others)),
        ("first", *letter.to[:1]),
        ("kind", role, seen["answer.to_me"], joined, seen["series.to_self"], part),
        ("role", role, seen["address.share"] == 1),
        ("shape", letter.shape),
        ("size", reply, len(letter.message.text).bit_length() * 2 // 3, "?" in letter.opening),
        ("newness", reply, min(setting.author.received.bit_length(), 4), seen["crowd.by_starter"]),
        ("named", reply, seen["name.greeted"], seen["name.other_greeted"], seen["name.used"]),
        ("bulk", seen["bulk.marked"], letter.message.headers.get("list-id")),
        ("parent", setting.parent.author),
        ("starter", setting.thread.starter or author),
        ("subject", reply, letter.topic.partition(" ")[0]),
        ("opening", *letter.opening[:40].lower().split(None, 1)[:1]),
    )
    return [EVERYTHING, *map(_key, found), *{_FLAG | key & 0xFFFFFFFF: 0 for key in others}]
