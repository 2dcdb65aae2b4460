"""From the bytes of a message to text that is safe to store and show."""

import re

import webencodings
from turbohtml.detect import detect

_LINE_ENDS = re.compile("\r\n?|[\v\f\x85\u2028\u2029]")
# Beside the C0 and C1 controls: marks that reorder text, which can disguise a name, and the
# invisible padding of newsletters. The zero-width joiners stay, since emoji and Persian need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff]+"
)
_COLOURS = re.compile(r"\x1b\[[0-9;]{0,20}[mK]")  # in the output of scripts that cron mails
_PLAIN_ASCII = bytes([9, 10, *range(32, 127)])


def decode(data: bytes, charset: str | None) -> str:
    """Read `data` as a browser would. Mailers say "us-ascii" when they don't know."""
    if charset and charset.lower() != "us-ascii" and (known := webencodings.lookup(charset)):
        return webencodings.decode(data, known)[0]
    return data.decode(detect(data).codec or "utf-8", "replace")


def visible(text: str) -> str:
    """Drop control characters, and end every line with a line feed."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    # The patterns are slow, so they first see only what is not plain ASCII.
    odd = text.encode(errors="surrogatepass").translate(None, _PLAIN_ASCII)
    rest = odd.decode(errors="surrogatepass")
    if not (rest and (_LINE_ENDS.search(rest) or _INVISIBLE.search(rest))):
        return text
    return _INVISIBLE.sub("", _LINE_ENDS.sub("\n", _COLOURS.sub("", text)))


def one_line(text: str) -> str:
    return " ".join(visible(text).split())
