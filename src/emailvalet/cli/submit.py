"""`emailvalet submit`. It runs once for every message, so it uses only the standard library."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer


def submit(
    url: Annotated[str, typer.Option(envvar="EMAILVALET_URL")] = "http://127.0.0.1:8000",
    token_file: Annotated[
        Path | None, typer.Option(help="Holds the user's token. Or set EMAILVALET_TOKEN.")
    ] = None,
    sent: Annotated[bool, typer.Option("--sent", help="It is the user's own mail.")] = False,
) -> None:
    """Pass one message from standard input to a server, for procmail, Sieve or .forward.

    Exits 75 if the caller should try again later, and 65 if the message can never be taken.
    """
    from http.client import HTTPConnection, HTTPException, HTTPSConnection
    from urllib.parse import urlsplit

    from emailvalet.mail.limits import MAX_BYTES

    message = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(message) > MAX_BYTES:
        _leave(os.EX_DATAERR, f"the message is larger than {MAX_BYTES >> 20} MB")
    # A mistake in the set-up also asks for a retry: any other exit would bounce the mail.
    try:
        token = token_file.read_text("utf-8-sig") if token_file else os.getenv("EMAILVALET_TOKEN")
        if not token:
            _leave(os.EX_TEMPFAIL, "give --token-file, or set EMAILVALET_TOKEN")
        place = urlsplit(url if "://" in url else f"http://{url}")
        kind = HTTPSConnection if place.scheme == "https" else HTTPConnection
        connection = kind(place.netloc, timeout=30)
        connection.request(
            "POST",
            f"{place.path.rstrip('/')}/v1/messages?folder={'sent' if sent else 'inbox'}",
            message,
            {"Authorization": f"Bearer {token.strip()}", "Content-Type": "message/rfc822"},
        )
        response = connection.getresponse()
        # A proxy's refusal has no such body, and is no verdict on the message.
        outcome = json.load(response)["id" if response.status == 202 else "detail"]
    except (OSError, HTTPException) as error:
        failed = "read the token" if getattr(error, "filename", None) else f"submit to {url}"
        _leave(os.EX_TEMPFAIL, f"can't {failed}: {error}")
    except (ValueError, LookupError, TypeError):
        _leave(os.EX_TEMPFAIL, f"the token is malformed, or {url} is not an EmailValet server")
    if response.status == 401:
        _leave(os.EX_TEMPFAIL, "the server refused the token in --token-file or EMAILVALET_TOKEN")
    if response.status != 202:
        status = os.EX_DATAERR if response.status in (413, 422) else os.EX_TEMPFAIL
        _leave(status, outcome)


def _leave(status: int, why: str) -> NoReturn:
    print(f"emailvalet: {why}", file=sys.stderr)
    raise typer.Exit(status)
