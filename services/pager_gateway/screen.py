"""Fit text to a screen of cells."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from anyascii import anyascii
from wcwidth import iter_graphemes, wcswidth

# Enough for any emoji family. It bounds a line that piles accents on one letter without end.
_CHARACTERS_PER_CELL = 16
_CLOSING = "、。\uff0c\uff0e\uff01\uff1f\uff09」』】"  # these may not start a line

# One character outside GSM-7 more than doubles the cost of an SMS, and these ones count twice.
_NOT_GSM = re.compile(r"[^\n -_a-~£¥èéùìòÇØøÅåÆæßÉ¤¡ÄÖÑÜ§¿äöñüà]+")
_TWO_SEPTETS = str.maketrans("[]{}|\\^~`", "()()//'-'")


@dataclass(frozen=True)
class Screen:
    rows: int = 8
    columns: int = 30
    gsm: bool = False

    def spell(self, text: str) -> str:
        """Use only characters that the device has. It can lengthen text, so do it first."""
        if not self.gsm:
            return text
        text = unicodedata.normalize("NFC", text)
        return _NOT_GSM.sub(lambda run: anyascii(run[0]), text).translate(_TWO_SEPTETS)

    def fill(self, text: str, start: int, rows: int) -> tuple[list[str], int]:
        """Wrap spelled text from `start`. Return the lines, and where the next would start."""
        lines: list[str] = []
        start = _skip_blanks(text, start)
        while start < len(text) and len(lines) < rows:
            end = _line_end(text, start, self.columns)
            lines.append(text[start:end].rstrip(" "))
            start = _skip_blanks(text, end)
        return lines, start

    def clip(self, text: str, columns: int | None = None) -> str:
        """One line, with ".." where it was cut."""
        columns = columns or self.columns
        text = self.spell(text[: columns * _CHARACTERS_PER_CELL])
        if _fitting(text, 0, columns) == len(text):
            return text
        return text[: _fitting(text, 0, columns - 2)].rstrip() + ".."

    def show(self, paragraphs: Iterable[str]) -> str:
        """As much as one screen holds."""
        text = self.spell("\n".join(paragraphs))
        lines, end = self.fill(text, 0, self.rows)
        if end < len(text):
            lines[-1] = self.clip(f"{lines[-1]} {'.' * self.columns}")
        return "\n".join(lines)


def least_cells(text: str) -> float:
    """However it is wrapped, it fills this many or more."""
    marks = len(text) - text.count(" ") - text.count("\n")
    return marks if text.isascii() else marks / _CHARACTERS_PER_CELL


def _skip_blanks(text: str, start: int) -> int:
    while text[start : start + 1] in (" ", "\n"):
        start += 1
    return start


def _fitting(text: str, start: int, columns: int) -> int:
    """The end of the most whole graphemes that fit on a line."""
    window = text[start : start + columns + 1]
    if window.isascii():
        return start + len(window.partition("\n")[0][:columns])
    window = text[start : start + columns * _CHARACTERS_PER_CELL].partition("\n")[0]
    end = cells = 0
    for grapheme in iter_graphemes(window):
        cells += max(1, wcswidth(grapheme))  # a stray accent gets a cell of its own
        if cells > columns:
            break
        end += len(grapheme)
    return start + (end or 1)


def _line_end(text: str, start: int, columns: int) -> int:
    """The last place to break that fits: a space, or beside a wide character. Else mid-word."""
    limit = _fitting(text, start, columns)
    if text[limit : limit + 1] in ("", " ", "\n"):
        return limit
    line = text[start:limit]
    if line.isascii() and text[limit].isascii():
        return start + line.rfind(" ") if " " in line else limit
    end, following = limit, text[limit]
    for grapheme in reversed(list(iter_graphemes(line))):
        is_wide = 2 in (wcswidth(grapheme), wcswidth(following))
        if grapheme == " " or (is_wide and following not in _CLOSING):
            return end
        end, following = end - len(grapheme), grapheme
    return limit
