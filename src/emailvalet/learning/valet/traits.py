"""The classes that a message falls into, each of which has its own rate of being wanted."""

from zlib import crc32

from emailvalet.learning.valet.context import NEVER, Envelope, Setting
from emailvalet.learning.valet.cues import Features, Reading

_FLAG = 1 << 32  # which no word's key has


def _key(name: str) -> int:
    return _FLAG | crc32(name.encode(errors="ignore"))


EVERYTHING = _key("everything")
# Their keys follow EVERYTHING in this order. Stored examples rely on the sender being first.
TRAITS = (
    *("sender.rate", "sender.kind", "sender.domain"),
    *("company.set", "company.first"),
    *("kind.rate", "kind.role", "kind.shape", "kind.size", "kind.newness", "kind.named"),
    *("kind.bulk", "kind.parent", "kind.starter", "subject.start", "words.start"),
)
SENDER = 1
COUNT = 1 + len(TRAITS)


def keys_of(reading: Reading, envelope: Envelope, setting: Setting, seen: Features) -> list[int]:
    """A key for everything, one for each of `TRAITS`, and one for each other recipient."""
    author, reply = envelope.author, reading.is_reply
    part = 0 if reply else min(reading.part, 1)
    role = f"{reply}{seen['address.to']}{seen['address.cc']}"
    joined = setting.thread.my_last != NEVER
    names = (
        f"sender {author}",
        f"sender kind {author} {reply} {part}",
        f"domain {reading.author.key.rpartition('@')[2]}",
        f"recipients {sum(envelope.to) + sum(envelope.cc)}",
        f"first {reading.to[:1]}",
        f"kind {role}{seen['answer.to_me']}{joined}{seen['series.to_self']}{part}",
        f"role {role}{seen['address.share'] == 1}",
        f"shape {reading.shape}",
        f"size {reply}{len(reading.message.text).bit_length() * 2 // 3} {'?' in reading.opening}",
        f"newness {reply}{min(setting.author.received.bit_length(), 4)}{seen['crowd.by_starter']}",
        f"named {reply}{seen['name.greeted']}{seen['name.other_greeted']}{seen['name.used']}",
        f"bulk {seen['bulk.marked']}{reading.message.headers.get('list-id')}",
        f"parent {setting.parent.author}",
        f"starter {setting.thread.starter or author}",
        f"subject {reply}{reading.topic.partition(' ')[0]}",
        f"opening {reading.opening[:40].lower().split()[:1]}",
    )
    others = [_FLAG | key & 0xFFFFFFFF for key in envelope.to + envelope.cc]
    return [EVERYTHING, *map(_key, names), *dict.fromkeys(others)]
