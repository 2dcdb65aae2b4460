"""Separate what a sender newly wrote from quotes and the signature.

Line by line rather than by cutting at the first quote, so that replies written between or below
the quotes count as new. It only sorts lines: a wrong guess changes their order and loses none.
"""

import re

_WROTE = re.compile(
    r"(?:wrote|writes|schrieb|écrit|escribió|scritto|schreef|escreveu|skrev|napisał|написал|写道)"
    r".{0,200}[:\uff1a]$|[@>].{0,3}:$"
)
_DATED = re.compile(r"(?:On|Am|Le|El|Il|Op|Em|Den) .*\d")
_ORIGINAL = re.compile(
    r"-{3,} ?(?:Original Message|Ursprüngliche Nachricht|Message d'origine|Mensaje original"
    r"|Reply message|原始邮件)",
    re.IGNORECASE,
)
_FROM = re.compile(r"\*?(?:From|Von|De|Da|Van|Från|От|发件人) ?[:\uff1a]")
_SENT = re.compile(r"\*?(?:Sent|Date|Gesendet|Envoyé|Enviado|Inviato|Verzonden|Skickat|发送时间)")
_SIGNATURE = re.compile(r"(?:--|_{20,}|Sent from my [\w ]{1,30}|Get Outlook for .{1,60})$")
_FORWARD = re.compile(r"-* ?(?:Begin )?forwarded message", re.IGNORECASE)


def split(body: str) -> tuple[str, str]:
    """Return the new text and the rest."""
    lines = body.split("\n")
    new: list[str] = []
    rest: list[str] = []
    in_signature = False
    for number, line in enumerate(lines):
        words = line.strip()
        if not words:
            if rest:
                rest.append("")
            new.append("")
        elif words[0] == ">":
            if not in_signature:
                rest += _take_attribution(new)
            rest.append(line)
            in_signature = False
        elif in_signature or _SIGNATURE.match(words):
            rest.append(line)
            in_signature = True
        elif _FORWARD.match(words):  # the forwarded mail is what the sender wants read
            new += lines[number:]
            break
        elif _ORIGINAL.match(words) or _starts_header_block(words, lines, number):
            rest += lines[number:]
            break
        else:
            new.append(line)
    return _tidy(new), _tidy(rest)


def _take_attribution(new: list[str]) -> list[str]:
    """Remove a closing "On Monday, Ana wrote:", which mailers may fold over two lines."""
    while new and not new[-1]:
        new.pop()
    taken: list[str] = []
    if new and _WROTE.search(new[-1].rstrip()[-300:]):
        taken.append(new.pop())
        if new and _DATED.match(new[-1]) and not _DATED.match(taken[0]):
            taken.insert(0, new.pop())
    new.append("")
    return taken


def _starts_header_block(words: str, lines: list[str], number: int) -> bool:
    """Outlook marks no quoted line. It repeats the old message's headers instead."""
    return bool(number and _FROM.match(words)) and any(
        _SENT.match(line.lstrip()) for line in lines[number + 1 : number + 4]
    )


def _tidy(lines: list[str]) -> str:
    return re.sub(r"\n\n\n+", "\n\n", "\n".join(lines)).strip("\n")
