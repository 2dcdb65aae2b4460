"""What several commands share."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emailvalet.failure import Failure

if TYPE_CHECKING:
    from emailvalet.runtime.accounts import Account
    from emailvalet.runtime.store import Store, Transaction

Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The data folder [default: ~/.local/share/emailvalet]"),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The user.", show_default=False)]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def group(purpose: str) -> typer.Typer:
    return typer.Typer(help=purpose, no_args_is_help=True, rich_markup_mode=None)


@contextmanager
def opened(data: Path | None, create: bool = False) -> Iterator["Store"]:
    from emailvalet.runtime.settings import Settings
    from emailvalet.runtime.store import Store

    settings = Settings.load(data=data)
    if not (create or settings.database or holds_data(settings.data)):
        raise Failure(
            f"there is no data in {settings.data}:"
            " name the folder with --data, or start with `emailvalet user add`"
        )
    with closing(Store(settings)) as store:
        yield store


def holds_data(folder: Path) -> bool:
    return (folder / "emailvalet.db").is_file()


@contextmanager
def changing(data: Path | None, name: str) -> Iterator[tuple["Transaction", "Account"]]:
    """A transaction on behalf of one user."""
    from emailvalet.runtime import accounts

    with opened(data) as store, store.transaction() as tx:
        yield tx, accounts.named(tx, name)


def show(facts: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        print(f"{name:<{max(map(len, facts))}}  {_plain(value)}")


def show_all(kind: str, rows: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    if as_json:
        print(json.dumps({kind: rows}))
    elif not rows:
        print(f"There are no {kind.replace('_', ' ')}.")
    else:
        table = [list(rows[0]), *([_plain(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


def _plain(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value)) or "-"
    return "-" if value is None or value == "" else str(value)
