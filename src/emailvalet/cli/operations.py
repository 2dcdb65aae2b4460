"""The operator's commands: backups, moving users, dead letters and offsets."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emailvalet.cli.options import Data, Json, Name, group, holds_data, opened, show_all
from emailvalet.failure import Failure

if TYPE_CHECKING:
    from emailvalet.runtime.store import Transaction

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A data folder.", show_default=False)]
dead_letters = group("List, retry and drop the events that failed three times.")


def backup(folder: Folder, data: Data = None) -> None:
    """Copy everything into a new data folder. The server may keep running."""
    from emailvalet.runtime import archive

    with _frozen(data) as source, _new_folder(folder) as target:
        archive.copy_all(source, target)
    print(f"Backed up to {folder}. It holds mail, secrets and their key: keep it private.")


def restore(folder: Folder, data: Data = None) -> None:
    """Fill an empty database, of either backend, from a backup."""
    from emailvalet.runtime import archive
    from emailvalet.services.pager_gateway.pager import resume_from_backup

    with _old_folder(folder) as source, _receiving(data) as target:
        archive.copy_all(source, target)
        resume_from_backup(target, time.time())
    print(f"Restored from {folder}.")


def export_user(name: Name, folder: Folder, data: Data = None) -> None:
    """Copy a user, with their model and secrets, into a new data folder."""
    from emailvalet.runtime import accounts, archive

    with _frozen(data) as source:
        user = accounts.named(source, name).id
        with _new_folder(folder) as target:
            archive.copy_user(source, target, user)
    print(f"Exported {name} to {folder}. It holds mail, secrets and their key: keep it private.")


def import_user(name: Name, folder: Folder, data: Data = None) -> None:
    """Copy a user in from an export, a backup or any data folder. Their token stays valid."""
    from emailvalet.runtime import accounts, archive
    from emailvalet.services.pager_gateway.pager import resume_from_backup

    with _old_folder(folder) as source:
        try:
            user = accounts.named(source, name).id
        except Failure:
            raise Failure(f"no user is named {name} there: `user list --data {folder}`") from None
        with _receiving(data) as target:
            archive.copy_user(source, target, user)
            resume_from_backup(target, time.time(), user)
    print(f"Imported {name}.")


@contextmanager
def _frozen(data: Path | None) -> Iterator["Transaction"]:
    with opened(data) as store, store.transaction(writes=False) as tx:
        tx.freeze()
        yield tx


@contextmanager
def _receiving(data: Path | None) -> Iterator["Transaction"]:
    with opened(data, create=True) as store, store.transaction() as tx:
        yield tx


def _new_folder(folder: Path) -> AbstractContextManager["Transaction"]:
    if folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} is not empty")
    return _in_folder(folder, writes=True)


def _old_folder(folder: Path) -> AbstractContextManager["Transaction"]:
    if not holds_data(folder):
        raise Failure(f"{folder} is not a data folder: it has no emailvalet.db")
    return _in_folder(folder, writes=False)


@contextmanager
def _in_folder(folder: Path, writes: bool) -> Iterator["Transaction"]:
    from emailvalet.runtime.settings import Settings
    from emailvalet.runtime.store import Store

    for service in ("ingest", "classifier", "pager_gateway"):
        import_module(f"emailvalet.services.{service}.tables")
    # The folder has its own key, unless it is that of a server which was given one.
    key = None if writes or (folder / "secret.key").exists() else Settings.load().secret_key
    settings = Settings.model_construct(data=folder, secret_key=key)
    with closing(Store(settings)) as store, store.transaction(writes) as tx:
        yield tx


@dead_letters.command("list")
def list_dead_letters(data: Data = None, as_json: Json = False) -> None:
    """List them, with the cause of each and none of its mail."""
    import sqlalchemy as sql

    from emailvalet.runtime.tables import dead_letters as letters
    from emailvalet.runtime.tables import users

    columns = (*letters.c["id", "stored", "service"], users.c.name.label("user"), letters.c.cause)
    listed = sql.select(*columns).select_from(letters.outerjoin(users)).order_by(letters.c.stored)
    with opened(data) as store, store.transaction(writes=False) as tx:
        rows = [
            row._asdict() | {"stored": f"{datetime.fromtimestamp(row.stored):%Y-%m-%d %H:%M:%S}"}
            for row in tx.execute(listed)
        ]
    show_all("dead_letters", rows, as_json)


@dead_letters.command()
def retry(
    ids: Annotated[list[str] | None, typer.Argument(help="Without any, all are retried.")] = None,
    data: Data = None,
) -> None:
    """Put them back on the log. Services that have handled an event already will skip it."""
    from emailvalet.runtime.tables import dead_letters as letters
    from emailvalet.schemas.events import EVENTS

    # A record with no user is one that could not be read as an event, and still can't be.
    chosen = letters.delete().where(letters.c.user.is_not(None))
    if ids:
        chosen = chosen.where(letters.c.id.in_(ids))
    with opened(data) as store, store.transaction() as tx:
        rows = sorted(tx.execute(chosen.returning(letters.c.stored, letters.c.value)))
        if ids and len(rows) < len(set(ids)):
            raise Failure("one of those ids is unknown, or is of a record that is no event")
        for row in rows:
            tx.publish(EVENTS.validate_json(row.value))
    print(f"Put {len(rows)} back on the log.")


@dead_letters.command()
def drop(ids: list[str], data: Data = None) -> None:
    """Give up on some for good."""
    from emailvalet.runtime.tables import dead_letters as letters

    with opened(data) as store, store.transaction() as tx:
        count = tx.execute(letters.delete().where(letters.c.id.in_(ids))).rowcount
        if count < len(set(ids)):
            raise Failure("one of those ids is unknown: `emailvalet dead-letters list` shows them")
    print(f"Dropped {count}.")


def rewind(data: Data = None) -> None:
    """Forget the stored Kafka offsets, so that services start from the oldest records left."""
    from emailvalet.runtime.embedded_log import SHARD
    from emailvalet.runtime.tables import offsets

    with opened(data) as store, store.transaction() as tx:
        count = tx.execute(offsets.delete().where(offsets.c.shard != SHARD)).rowcount
    print(f"Forgot {count} offsets.")
