"""Errors whose text is meant for a person."""

from collections.abc import Iterable, Mapping
from typing import Any


class Failure(Exception):
    """Says in one line what went wrong and what to do. It quotes no mail and no secret."""


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Put pydantic's first few errors on one line, without the values that caused them."""
    causes = []
    for error in list(errors)[:5]:
        place = ".".join(str(part)[:60] for part in error["loc"])
        cause = error["msg"].removeprefix("Value error, ")
        causes.append(f"{place}: {cause}" if place else cause)
    return "; ".join(causes)
