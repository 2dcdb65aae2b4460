"""`emailvalet filter ...`, for the filters in a user's list."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from emailvalet.cli import filter
from emailvalet.cli.filter import File, Match, Other, read_filter, read_labelled
from emailvalet.cli.options import Data, Json, Name, changing, opened, show, show_all

if TYPE_CHECKING:
    from emailvalet.schemas.user_filters import FilterInfo, PublishedFilter
    from emailvalet.services.classifier.filter_list import FilterList

commands = filter.commands

Which = Annotated[str, typer.Argument(metavar="FILTER", help="Its name.", show_default=False)]
Rename = Annotated[str | None, typer.Option("--name", help="[default: the name that it came with]")]
_ACTION = typer.Option(help="For mail that matches: always page, never page, or raise its score.")
Action = Annotated[Literal["always", "never", "raise"], _ACTION]


@contextmanager
def _list_of(name: str, data: Path | None) -> Iterator["FilterList"]:
    from emailvalet.services.classifier.filter_list import FilterList

    with changing(data, name) as (tx, account):
        yield FilterList(tx, account.id)


def _facts(info: "FilterInfo | PublishedFilter", as_json: bool) -> dict[str, Any]:
    return info.model_dump(exclude=None if as_json else {"looks_for"})


def _show(info: "FilterInfo", as_json: bool) -> None:
    show(_facts(info, as_json), as_json)
    if info.action == "never" and not info.may_silence and not as_json:
        print("It holds no mail until you run `emailvalet filter set` with --may-silence.")


@commands.command()
def add(
    name: Name,
    which: Which,
    match: Match,
    other: Other,
    action: Action = "raise",
    learner: str = "valet",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Learn a filter from two mailboxes, and put it last in a user's list."""
    from emailvalet.learning.filters.training import train

    examples = read_labelled(match, other)
    learned = train(examples, which, learner)
    with _list_of(name, data) as mine:
        added = mine.add(learned, which, action, examples)
    _show(added, as_json)


@commands.command("import")
def import_file(
    name: Name,
    file: File,
    rename: Rename = None,
    action: Action = "raise",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Put a filter file last in a user's list."""
    learned = read_filter(file)  # it may be a slow pipe, and a server waits for the transaction
    with _list_of(name, data) as mine:
        added = mine.add(learned, rename, action)
    _show(added, as_json)


@commands.command()
def export(name: Name, which: Which, file: File, data: Data = None) -> None:
    """Write one of a user's filters to a file, which `filter show` explains."""
    from emailvalet.services.classifier.filter_list import shared

    with _list_of(name, data) as mine:
        found = mine.find(which)
    file.write_bytes(shared(found).to_file())


@commands.command("list")
def list_filters(name: Name, data: Data = None, as_json: Json = False) -> None:
    """List a user's filters. The first that matches a message wins."""
    with _list_of(name, data) as mine:
        listed = mine.show()
    show_all("filters", [_facts(one, as_json) for one in listed], as_json)


@commands.command("set")
def change(
    name: Name,
    which: Which,
    action: Annotated[Literal["always", "never", "raise"] | None, _ACTION] = None,
    position: Annotated[int | None, typer.Option(help="Its place in the list, from 1.")] = None,
    may_silence: Annotated[bool | None, typer.Option(help="Let `never` hold mail.")] = None,
    published: Annotated[bool | None, typer.Option(help="Let other users adopt it.")] = None,
    pooled: Annotated[bool | None, typer.Option(help="Let its examples train theirs.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Change what a filter does, where it stands, or who may use it."""
    from emailvalet.schemas.user_filters import FilterChanges

    changes = FilterChanges(
        action=action,
        position=position,
        may_silence=may_silence,
        published=published,
        pooled=pooled,
    )
    with _list_of(name, data) as mine:
        changed = mine.change(which, changes)
    _show(changed, as_json)


@commands.command()
def remove(name: Name, which: Which, data: Data = None) -> None:
    """Remove a filter and its examples."""
    with _list_of(name, data) as mine:
        mine.remove(which)


@commands.command()
def published(data: Data = None, as_json: Json = False) -> None:
    """List the filters that users offer each other."""
    from emailvalet.services.classifier import filter_list

    with opened(data) as store, store.transaction(writes=False) as tx:
        offered = filter_list.published(tx)
    show_all("published_filters", [_facts(one, as_json) for one in offered], as_json)


@commands.command()
def adopt(
    name: Name,
    source: Annotated[str, typer.Argument(metavar="ID", help="From `filter published`.")],
    rename: Rename = None,
    action: Action = "raise",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Put a copy of a published filter last in a user's list."""
    with _list_of(name, data) as mine:
        added = mine.adopt(source, rename, action)
    _show(added, as_json)


@commands.command()
def retrain(name: Name, which: Which, data: Data = None) -> None:
    """Learn a filter afresh from its examples and corrections, and those pooled with them."""
    from emailvalet.learning.filters.training import train

    with _list_of(name, data) as mine:
        examples, learner = mine.material(which)
    learned = train(examples, which, learner)
    with _list_of(name, data) as mine:
        mine.replace(which, learned)
    print(f"Learned from {len(examples):,} messages.")
