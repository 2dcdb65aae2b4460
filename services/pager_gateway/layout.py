"""What goes where on each kind of page."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Protocol

from emailvalet.schemas.message import Message
from emailvalet.services.pager_gateway import prose
from emailvalet.services.pager_gateway.screen import Screen, least_cells


class Sheet(NamedTuple):
    text: str
    position: int | None = None
    """Where in the message MORE goes on from. None on a page that shows no message."""


class Listed(Protocol):
    code: int
    sender: str
    subject: str


def first_page(screen: Screen, code: int, message: Message, with_text: bool) -> Sheet:
    """The sender and the subject, and for a forwarded message the start of its text."""
    header = screen.clip(f"#{code} {prose.sender(message)}")
    rows = screen.rows - 1
    if with_text:
        text = _text(screen, message, 0)
        lines, end = screen.fill(text, 0, rows)
        if end == len(text):
            return Sheet("\n".join([header, *lines]), end)
        footer = f"[more: M {code}]"
    else:
        text = screen.spell(prose.subject(message))
        footer = f"[read: R {code}]"
    lines, end = screen.fill(text, 0, rows - 1)
    return Sheet("\n".join([header, *lines, screen.clip(footer)]), end)


def later_page(screen: Screen, code: int, message: Message, position: int | None) -> Sheet:
    """A screen from `position`, or else from the first word that a header page doesn't show."""
    if position is None:
        position = first_page(screen, code, message, with_text=False).position or 0
    text = _text(screen, message, position)
    lines, end = screen.fill(text, position, screen.rows - 1)
    footer = f"[more: M {code}]" if end < len(text) else f"[end of #{code}]"
    return Sheet("\n".join([*(lines or ["No more text."]), screen.clip(footer)]), end)


def _text(screen: Screen, message: Message, start: int) -> str:
    """The message, as far as is sure to overflow a screen that begins at `start`."""
    pieces, length, room = [], 0, float(screen.rows * screen.columns)
    for piece in map(screen.spell, chain([prose.subject(message)], prose.body(message))):
        pieces.append(piece)
        if length >= start and (room := room - least_cells(piece)) < 0:
            break
        length += len(piece)
    return "".join(pieces)


def list_rows(screen: Screen) -> int:
    return screen.rows - 1


def listing(screen: Screen, title: str, mail: Sequence[Listed]) -> Sheet:
    """A line for each message. Few messages get a second line, for the subject alone."""
    lines = [screen.clip(title)]
    for entry in mail:
        if 2 * len(mail) <= list_rows(screen):
            lines += [screen.clip(f"#{entry.code} {entry.sender}"), screen.clip(entry.subject)]
        else:
            given_name = entry.sender.replace("@", " ").replace(",", " ").partition(" ")[0]
            name = screen.clip(given_name, columns=9)
            lines.append(screen.clip(f"#{entry.code} {name}: {entry.subject}"))
    return Sheet("\n".join(lines))


def note(screen: Screen, *paragraphs: str) -> Sheet:
    return Sheet(screen.show(paragraphs))
