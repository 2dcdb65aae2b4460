"""Separate what a sender newly wrote from quotes and the signature.

It doesn't stop at the first quote, so that replies written between or below the quotes count as
new. It only sorts lines: a wrong guess changes their order and loses none.
"""

import re

_FROM = "From|Von|De|Da|Van|Från|От|发件人"
_SENT = "Sent|Date|Gesendet|Envoyé|Enviado|Inviato|Verzonden|Skickat|Отправлено|发送时间"
_COLON = "[ \xa0]?[:\uff1a]"
_ORIGINAL = "Original Message|Ursprüngliche Nachricht|Message d'origine|Mensaje original|原始邮件"

# Where the new text is interrupted. Every line, the first too, has a line feed before it.
_BREAK = re.compile(
    r"\n[ \t]*+(?=[->_*SGBFDVО发])(?:"  # noqa: RUF001
    r"(?P<quote>>.*+(?:\n[ \t\n]*+>.*+)*+)"
    r"|(?P<forward>(?:-+ ?|Begin )(?i:forwarded message))"
    # Outlook marks no quoted line. It repeats the old message's headers instead.
    rf"|(?P<old>-{{3,}}+ ?(?i:{_ORIGINAL})"
    rf"|\*?(?:{_FROM}){_COLON}(?:.*+\n[ \t]*+){{1,3}}?\*?(?:{_SENT}){_COLON}"
    rf"|Date{_COLON}(?:.*+\n[ \t]*+){{1,2}}?From{_COLON})"
    r"|(?P<signature>(?:--|_{20,}+|Sent from my [\w ]{1,30}|Get Outlook for .{1,60})[ \t]*+"
    r"(?=\n|\Z)(?:\n(?![ \t]*+>).*+)*+))"
)
_WROTE = re.compile(
    r"(?:wrote|writes|schrieb|écrit|escribió|scritto|schreef|escreveu|skrev|napisał|написал|写道)"
    r".{0,200}[:\uff1a]$|[@>].{0,3}:$"
)
_DATED = re.compile(r"(?:(?:On|Am|Le|El|Il|Op|Em|Den) .*|\d\d[./])\d")
_BLANK_LINES = re.compile(r"\n\n\n+")


def split(body: str) -> tuple[str, str]:
    """Return the new text and the rest."""
    body = "\n" + body
    new, rest = [], []
    start = 0
    for found in _BREAK.finditer(body):
        kind = found.lastgroup
        if kind == "forward" or (kind == "old" and found.start() == 0 and "-" not in found[0][:9]):
            break  # forwarded or pasted mail is what the sender wants read
        before = body[start : found.start()].rstrip()
        cut = _attribution(before) if kind == "quote" else len(before)
        start = len(body) if kind == "old" else found.end()
        new.append(before[:cut].rstrip())
        rest.append(before[cut:] + body[found.start() : start])
        if kind == "old":
            break
    new.append(body[start:].rstrip())
    return _BLANK_LINES.sub("\n\n", "\n".join(new)).strip("\n"), "\n".join(rest).strip()


def _attribution(text: str) -> int:
    """Where a closing "On Monday, Ana wrote:" starts, which mailers may fold over three lines."""
    last = start = text.rfind("\n")
    if not text.endswith((":", "\uff1a")) or not _WROTE.search(text, max(last, len(text) - 300)):
        return len(text)
    for _ in range(3):
        if _DATED.match(text, start + 1):
            return max(start, 0)
        if (start := text.rfind("\n", 0, max(start, 0))) < 0 or text[start + 1] == "\n":
            break
    return max(last, 0)
