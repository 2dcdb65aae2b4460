"""Errors whose text is meant for a person."""

from collections.abc import Iterable, Mapping
from typing import Any

# For the values that people most often get wrong, and whose validators say least.
_ADVICE = {
    "addresses": "write each like name@example.org",
    "vip": "write each like name@example.org, or example.org for a domain and its subdomains",
    "quiet_hours": "give two times, like 22:00,07:00",
    "digest_times": "give times like 08:00,17:00",
    "timezone": "give a name like Europe/Madrid",
    "smtp_relay": "write it like smtp://user:password@host:587, with %40 for @ and %2F for /",
    "secret_key": "EMAILVALET_SECRET_KEY needs at least 32 characters",
    "host": "give the name alone, like imap.example.org, and the port apart",
}
_ADVICE["mute"] = _ADVICE["vip"]


class Failure(Exception):
    """Says in one line what went wrong and what to do. It quotes no mail and no secret."""


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Put pydantic's first few errors on one line, without the values that caused them."""
    causes = []
    for error in list(errors)[:5]:
        place = [str(part)[:60] for part in error["loc"]]
        cause = error["msg"].removeprefix("Value error, ")
        if place and place[0] in _ADVICE and error["type"] not in ("extra_forbidden", "too_long"):
            place, cause = place[:1], _ADVICE[place[0]]
        causes.append(f"{'.'.join(place)}: {cause}" if place else cause)
    return "; ".join(dict.fromkeys(causes))
