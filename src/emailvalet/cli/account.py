"""`emailvalet account ...`"""

import sys
from datetime import datetime
from typing import Annotated

import typer

from emailvalet.cli.options import Data, Json, Name, changing, group, show, show_all
from emailvalet.failure import Failure

commands = group("Add and remove the IMAP accounts that are watched for a user.")


@commands.command()
def add(
    name: Name,
    host: Annotated[str, typer.Option(help="Like imap.gmail.com.")],
    username: Annotated[str | None, typer.Option(help="[default: their first address]")] = None,
    port: Annotated[int | None, typer.Option(help="[default: 993, or 143 with STARTTLS]")] = None,
    starttls: Annotated[bool, typer.Option("--starttls", help="Upgrade to TLS.")] = False,
    sent_folder: Annotated[str | None, typer.Option(help="If the server doesn't say.")] = None,
    token_command: Annotated[
        str | None, typer.Option(help="Prints an OAuth access token, used for a password.")
    ] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Watch an account, or replace its password. The password is asked for, or read from a pipe."""
    from emailvalet.services.ingest import mail_accounts
    from emailvalet.services.ingest.imap import Login

    with changing(data, name) as (_, account):
        username = username or account.profile.addresses[0]
    login = Login(
        host=host,
        port=port or (143 if starttls else 993),
        starttls=starttls,
        username=username,
        password=None if token_command else _password(username),
        sent_folder=sent_folder,
        token_command=token_command,
    )
    progress = mail_accounts.probe(login, trusted=True)
    with changing(data, name) as (tx, account):
        added = mail_accounts.add(tx, account.id, login, True, progress)
    if "sent" not in progress.bookmarks:
        print("No Sent folder was found. Name it with --sent-folder.", file=sys.stderr)
    show(added.model_dump(include={"id", "host", "port", "username"}), as_json)


def _password(username: str) -> str | None:
    if sys.stdin.isatty():
        return str(typer.prompt(f"Password for {username}", hide_input=True, err=True))
    return sys.stdin.readline().strip().removeprefix("\ufeff") or None


@commands.command("list")
def list_accounts(name: Name, data: Data = None, as_json: Json = False) -> None:
    """List a user's accounts, and any problem with each."""
    from emailvalet.services.ingest import mail_accounts

    with changing(data, name) as (tx, account):
        found = mail_accounts.of_user(tx, account.id)
    rows = [
        one.model_dump() | {"checked": f"{datetime.fromtimestamp(one.checked):%Y-%m-%d %H:%M}"}
        for one in found
    ]
    show_all("accounts", rows, as_json)


@commands.command()
def remove(name: Name, account: str, data: Data = None) -> None:
    """Stop watching an account, and forget its password."""
    from emailvalet.services.ingest import mail_accounts

    with changing(data, name) as (tx, user):
        if not mail_accounts.remove(tx, user.id, account):
            raise Failure("this user has no such account: `emailvalet account list` shows the ids")
