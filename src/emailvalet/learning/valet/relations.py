"""Features of a message's place among the user's threads and correspondents."""

from emailvalet.learning.valet.context import BURST, NEVER, WEEK, Context, Envelope, Setting, fade
from emailvalet.learning.valet.cues import Features

LONG_AGO = 1e8  # seconds


def conversation(envelope: Envelope, setting: Setting) -> Features:
    parent, thread, subject = setting.parent, setting.thread, setting.subject
    at, author = envelope.at, envelope.author
    return {
        "answer.to_me": parent.is_mine,
        "series.to_self": parent.author == author,
        "form.parent_age": _age(at, parent.at),
        "thread.mine": thread.is_mine,
        "thread.my_age": _age(at, thread.my_last),
        "thread.subject_mine": subject.is_mine,
        "thread.subject_my_age": _age(at, subject.my_last),
        "thread.since_mine": subject.since_mine if subject.my_last != NEVER else 100,
        "thread.rate": (subject.answered + 0.2) / (subject.received + 1),
        "crowd.age": _age(at, thread.start),
        "crowd.size": thread.received,
        "crowd.subject_size": subject.received,
        "crowd.quiet": _age(at, subject.at),
        "crowd.voices": len(subject.voices) - (author in subject.voices),
        "crowd.by_starter": subject.starter in (0, author),
    }


def correspondent(envelope: Envelope, setting: Setting, context: Context) -> Features:
    at, author = envelope.at, setting.author
    others = [context.people.get(key) for key in envelope.to + envelope.cc]
    return {
        "contact.written": author.written_to,
        "contact.written_age": _age(at, author.last_to),
        "contact.written_lately": author.week_to * fade(at, author.last_to, WEEK),
        "contact.balance": (author.written_to + 0.5) / (author.received + 1),
        "contact.my_turn": author.last_to > author.last_from,
        "company.known": sum(bool(p and p.written_to) for p in others) / (len(others) or 1),
        "stranger.received": author.received,
        "stranger.first_age": _age(at, author.first_from),
        "stranger.last_age": _age(at, author.last_from),
        "manner.replies": (author.replies + 0.5) / (author.received + 1),
        "manner.joins": (author.joins + 0.1) / (author.received + 1),
        "manner.followed": (author.followed + 0.5) / (author.received + 1),
        "series.burst": author.burst * fade(at, author.last_from, BURST),
    }


def _age(now: float, then: float) -> float:
    return min(abs(now - then), LONG_AGO)
