"""What a user can type on the device. No command is a word that SMS carriers reserve."""

import re
from typing import Literal, NamedTuple

from emailvalet.mail.characters import visible

Verb = Literal[
    "read",
    "more",
    "answer",
    "plus",
    "minus",
    "why",
    "vip",
    "mute",
    "reset",
    "filter",
    "list",
    "snooze",
    "auto",
    "all",
    "help",
]

_CODE = r"\s*#?(?P<number>[0-9]{1,9})"
_END = r"\s*[.!]?"  # phone keyboards add them
_WORDS = r"(?:[:,.]?\s+|[:,](?![0-9]))(?P<text>\S.*)"
_GRAMMAR: dict[Verb, str] = {
    "read": f"r(?:ead)?{_CODE}{_END}",
    "more": f"m(?:ore)?(?:{_CODE})?{_END}",
    "answer": f"a(?:nswer)?{_CODE}{_WORDS}",
    "plus": rf"\+{_CODE}{_END}",
    "minus": f"[-\u2010-\u2015\u2212]{_CODE}{_END}",
    "why": rf"why{_CODE}\s*[.!?]?",
    "vip": f"vip{_CODE}{_END}",
    "mute": f"mute{_CODE}{_END}",
    "reset": f"un(?:vip|mute){_CODE}{_END}",
    "filter": f"f(?:ilter)?{_CODE}{_WORDS}",
    "list": f"l(?:ist)?(?:{_CODE})?{_END}",
    "snooze": r"snooze(?:\s*(?:(?P<number>[0-9]{1,4})\s*(?P<text>m(?:in(?:ute)?s?)?"
    rf"|h(?:(?:ou)?rs?)?|d(?:ays?)?)|(?P<off>off|0)))?{_END}",
    "auto": f"auto{_END}",
    "all": f"all{_END}",
    "help": r"\?+|h",
}
_PATTERNS = {verb: re.compile(rule, re.IGNORECASE | re.DOTALL) for verb, rule in _GRAMMAR.items()}
_SECONDS = {"m": 60, "h": 3600, "d": 86_400}

HELP = (
    "R 12 read    M 12 more",
    "A 12 text    answer",
    "+ 12 wanted  - 12 not wanted",
    "WHY 12   F 12 filter   L list",
    "VIP 12  MUTE 12  UNMUTE 12",
    "SNOOZE 2h    SNOOZE OFF",
    "AUTO hold unwanted mail",
    "ALL page everything",
)
HINT = ("Not understood. Try:", "R 12 to read", "A 12 text to answer", "? for all commands")


class Command(NamedTuple):
    verb: Verb
    number: int | None = None
    """A message's code, the number of a screen of the list, or the seconds to snooze."""
    text: str = ""


def parse(typed: str) -> Command | None:
    typed = visible(typed).strip()
    for verb, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(typed):
            parts = match.groupdict()
            number = int(parts["number"]) if parts.get("number") else None
            text = parts.get("text") or ""
            if verb == "snooze":
                seconds = 3600 if number is None else number * _SECONDS[text[0].lower()]
                return Command(verb, 0 if parts["off"] else seconds)
            return Command(verb, number, text)
    return None
