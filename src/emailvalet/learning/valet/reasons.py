"""Put the topics that moved a score the most into words."""

from collections.abc import Callable
from operator import itemgetter

from wcwidth import wcswidth

from emailvalet.learning.encoding import Field, token_id
from emailvalet.learning.valet.context import DAY
from emailvalet.learning.valet.cues import QUOTE
from emailvalet.learning.valet.model import Judgement
from emailvalet.learning.valet.relations import LONG_AGO
from emailvalet.learning.words import chunks, words

MAX_REASONS = 3  # each fits two lines of 30 cells
MAX_QUOTED = 16  # cells
SLIGHT = 0.05  # log-odds

# A phrase is given only when it is true of the message. Otherwise its topic is passed over.
Case = tuple[str, Callable[[float], object], str]  # a feature, a test of it, and what to say
Phrase = Callable[[Judgement], str | None]


def explain(judgement: Judgement, forwarded: bool) -> list[str]:
    """The reasons for the decision, strongest first, or failing any, those against it."""
    ranked = sorted(judgement.pulls.items(), key=itemgetter(1), reverse=forwarded)
    reasons: list[str] = []
    for topic, pull in ranked:
        if len(reasons) == MAX_REASONS or (reasons and (pull > 0) != forwarded):
            break
        phrase = (_FOR if pull > 0 else _AGAINST).get(topic)
        if phrase and abs(pull) > SLIGHT and (reason := phrase(judgement)):
            reasons.append(reason)
    return reasons or ["nothing sets it apart"]


def _first(*cases: Case) -> Phrase:
    """The first text whose feature passes its test."""

    def phrase(judgement: Judgement) -> str | None:
        for name, test, text in cases:
            if test(judgement.features[name]):
                return text
        return None

    return phrase


def _if(name: str, text: str) -> Case:
    return name, bool, text


def _unless(name: str, text: str) -> Case:
    return name, lambda value: not value, text


def _over(name: str, least: float, text: str) -> Case:
    return name, lambda value: value > least, text


def _under(name: str, most: float, text: str) -> Case:
    return name, lambda value: value < most, text


def _author(judgement: Judgement) -> str:
    author = judgement.reading.letter.author
    name = author.name.rpartition(",")[2].split() or [author.address.partition("@")[0]]
    return name[0] if 0 < wcswidth(name[0]) <= MAX_QUOTED else "this sender"


def _record(judgement: Judgement) -> str:
    answered, received = judgement.setting.author.answered, judgement.features["stranger.received"]
    return f"you answered {answered} of {received:.0f} from {_author(judgement)}"


def _sender_for(judgement: Judgement) -> str | None:
    if judgement.setting.author.answered:
        return _record(judgement)
    was_wanted = judgement.features["sender.rate"] > 0
    return f"you wanted mail from {_author(judgement)}" if was_wanted else None


def _sender_against(judgement: Judgement) -> str | None:
    return _record(judgement) if judgement.features["stranger.received"] else None


def _contact_for(judgement: Judgement) -> str | None:
    if not judgement.features["contact.written"]:
        return None
    lately = " this week" if judgement.features["contact.written_age"] < 7 * DAY else ""
    return f"you wrote to {_author(judgement)}{lately}"


def _contact_against(judgement: Judgement) -> str | None:
    if judgement.features["contact.written_age"] < 30 * DAY:
        return None
    return f"you haven't written to {_author(judgement)} lately"


def _thread_against(judgement: Judgement) -> str | None:
    features = judgement.features
    is_outside = min(features["thread.my_age"], features["thread.subject_my_age"]) == LONG_AGO
    return "you're not in this thread" if features["crowd.size"] and is_outside else None


def _subject_for(judgement: Judgement) -> str | None:
    keys = judgement.example.keys
    part = slice(keys.subject, keys.body)
    lifts = judgement.lifts[part, 0] + judgement.lifts[part, 2]
    pulls = dict(zip(keys.all[part], lifts.tolist(), strict=True))
    best = max(pulls, key=pulls.__getitem__, default=None)
    if best is None or pulls[best] <= 0:
        return None
    for word in map(bytes.decode, chunks(judgement.reading.mail.message.subject[:300])):
        is_best = any(token_id(Field.SUBJECT, stem) == best for stem in words(word))
        if is_best and 0 < wcswidth(word) <= MAX_QUOTED:
            return f'you follow mail about "{word}"'
    return "you follow this subject"


_FOR: dict[str, Phrase] = {
    "wishes": lambda _: "like mail you marked +",
    "answer": _first(
        _if("answer.to_me", "reply to your message"),
        _under("answer.quote_distance", QUOTE, "your name is in its quote"),
    ),
    "address": _first(
        _unless("address.to", ""),
        _under("address.count", 2, "sent only to you"),
        _if("address.to", "addressed to you"),
    ),
    "name": _first(_if("name.greeted", "greets you by name"), _if("name.used", "names you")),
    "question": _first(
        _if("question.marks", "asks a question"), _if("question.please", "makes a request")
    ),
    "thread": _first(
        _if("thread.mine", "you started this thread"),
        _under("thread.my_age", 365 * DAY, "you wrote in this thread"),
        _under("thread.subject_my_age", 365 * DAY, "you wrote on this subject"),
    ),
    "sender": _sender_for,
    "contact": _contact_for,
    "subject": _subject_for,
    "words": _first(_over("words.rate", 0, "worded like mail you want")),
    "kind": _first(_over("kind.rate", 0, "like other mail you wanted")),
    "company": _first(_over("company.each", 0, "you want mail to this group")),
    "crowd": _first(_unless("crowd.subject_size", "starts a new subject")),
    "stranger": _first(_unless("stranger.received", "first mail from this sender")),
    "series": _first(("series.part", lambda part: part == 0, "opens a series")),
    "activity": _first(_under("activity.idle", DAY / 12, "you are writing mail now")),
    "time": _first(_over("time.hour", 3 / 24, "you often write at this hour")),
}
_AGAINST: dict[str, Phrase] = {
    "wishes": lambda _: "like mail you marked -",
    "answer": _first(_unless("answer.to_me", "not a reply to you")),
    "address": _first(
        _if("address.cc", "you are only in Cc"),
        _unless("address.to", "not addressed to you"),
        _over("address.count", 2, "sent to several people"),
    ),
    "name": _first(_if("name.other_greeted", "greets someone else")),
    "question": _first(_unless("question.marks", "asks no question")),
    "text": _first(
        _if("text.thanks", "opens with thanks"),
        _over("text.length", 3000, "very long"),
        _under("text.length", 80, "very short"),
    ),
    "bulk": _first(
        _if("bulk.marked", "bulk or automatic mail"), _if("bulk.robot", "from a robot's address")
    ),
    "thread": _thread_against,
    "sender": _sender_against,
    "contact": _contact_against,
    "subject": _first(_under("subject.written", 0, "you seldom write about this")),
    "words": _first(_under("words.rate", 0, "worded like mail you skip")),
    "kind": _first(_under("kind.rate", 0, "like other mail you skipped")),
    "company": _first(_under("company.each", 0, "you skip mail to this group")),
    "crowd": _first(_if("crowd.voices", "others are on this thread")),
    "stranger": _first(_unless("stranger.received", "first mail from this sender")),
    "series": _first(
        _over("series.part", 0, "part of a series"), _over("series.burst", 0.5, "one of a burst")
    ),
    "activity": _first(_over("activity.idle", 2 * DAY, "you haven't written lately")),
    "time": _first(_under("time.hour", 3 / 24, "you seldom write at this hour")),
}
