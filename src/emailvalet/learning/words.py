"""Text and addresses as the first paper reads them: lower-case stems, without stop words."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import Stemmer

MAX_WORD = 30  # anything longer is an encoded blob
_MAX_DOMAINS = 5

STOP_WORDS = frozenset(
    """
    about above after again against all also am an and any are aren as at be because been before
    being below between both but by can cannot could couldn did didn do does doesn doing don down
    during each either else few for from further had hadn has hasn have haven having he her here
    hers herself him himself his how however if in into is isn it its itself just ll may me might
    more most much must my myself neither no nor not now of off on once only onto or other our
    ours ourselves out over own same shall she should shouldn so some such than that the their
    theirs them themselves then there these they this those though through thus to too under
    until up upon us ve very was wasn we were weren what when where whether which while who whom
    whose why will with within without would wouldn yet you your yours yourself yourselves
    """.split()  # noqa: SIM905
)

_LOWER_LETTERS = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalpha() else " ")
    for byte in range(256)
)
# Chinese, Japanese and Thai put no spaces between words, so pairs of characters stand for them.
_UNSPACED = re.compile("([\u0e01-\u0e4e\u3041-\u30fa\u30fc\u3400-\u9fff]+)")
_STEMMER = Stemmer.Stemmer("english", 0)


def chunks(text: str) -> list[bytes]:
    """Split at ASCII's non-letters, which is ten times as fast as a pattern. `stems` goes on."""
    return text.encode(errors="ignore").translate(_LOWER_LETTERS).split()


def stems(chunk: bytes) -> Iterator[str]:
    text = chunk.decode()
    for word in [text] if text.isascii() else _foreign_words(text):
        if 1 < len(word) <= MAX_WORD and word not in STOP_WORDS:
            yield _STEMMER.stemWord(word)


def stem_all(plain_words: list[str]) -> list[str]:
    return list(_STEMMER.stemWords(plain_words))


def _foreign_words(text: str) -> Iterator[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    letters = "".join(c if unicodedata.category(c)[0] in "LM" else " " for c in folded)
    for number, part in enumerate(_UNSPACED.split(letters)):
        if number % 2:
            yield from (part[start : start + 2] for start in range(len(part) - 1))
        else:
            yield from part.split()


@lru_cache(maxsize=50_000)
def _remembered_stems(chunk: bytes) -> tuple[str, ...]:
    return tuple(stems(chunk))


def words(text: str) -> list[str]:
    """
    >>> words("The 2 servers are FAILING!")
    ['server', 'fail']
    """
    return [
        stem
        for chunk in chunks(text)
        for stem in (_remembered_stems if len(chunk) <= MAX_WORD else stems)(chunk)
    ]


def address_tokens(name: str, address: str) -> list[str]:
    """
    >>> address_tokens("Ana Lee", "ana@cs.example.org")
    ['ana', 'lee', 'ana@cs.example.org', 'ana', 'cs.example.org', 'example.org']
    """
    address = address.lower()
    user, _, host = address.rpartition("@")
    labels = host.split(".")[-_MAX_DOMAINS:]
    domains = [".".join(labels[start:]) for start in range(max(len(labels) - 1, 1))]
    names = [part for chunk in chunks(name) for part in _foreign_words(chunk.decode())]
    return [token for token in (*names, address, user, *domains) if token]
