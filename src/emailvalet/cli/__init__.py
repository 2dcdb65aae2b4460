"""The `emailvalet` command, and the one place that wires the services together.

Commands import what they need when they run, so that `--help` starts at once.
"""

import atexit
import gc
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from emailvalet.cli import (
    account,
    demo,
    device,
    evaluate,
    history,
    operations,
    replay,
    serve,
    submit,
    user,
    user_filters,
)
from emailvalet.failure import Failure, explain

app = typer.Typer(
    help="Learns which mail you want at once, and sends it to your pager or phone.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(serve.serve)
app.command()(submit.submit)
app.command()(replay.replay)
app.command("import")(history.import_history)
app.command()(evaluate.evaluate)
app.command()(operations.backup)
app.command()(operations.restore)
app.command()(operations.rewind)
app.add_typer(user.commands, name="user")
app.add_typer(device.commands, name="device")
app.add_typer(account.commands, name="account")
app.add_typer(user_filters.commands, name="filter")
app.add_typer(operations.dead_letters, name="dead-letters")
user.commands.command("export")(operations.export_user)
user.commands.command("import")(operations.import_user)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(version("emailvalet"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(100_000)  # imports, models and batches make many objects, and few cycles
    atexit.register(gc.freeze)  # or Python would search all that was imported for garbage, to exit
    if isinstance(sys.stdout, TextIOWrapper):  # a name that the terminal can't show is no failure
        sys.stdout.reconfigure(errors="replace")
    try:
        sys.exit(app(standalone_mode=False))
    except typer.TyperException as error:  # a mistake in the arguments, or none at all
        text = error.format_message()
        print(text if "\n" in text else f"emailvalet: {text}", file=sys.stderr)
        sys.exit(error.exit_code)
    except typer.Abort:
        sys.exit("emailvalet: nothing was changed")
    except (Failure, OSError) as error:
        sys.exit(f"emailvalet: {error}")
    except ValueError as error:
        from pydantic import ValidationError

        if not isinstance(error, ValidationError):
            raise
        sys.exit(f"emailvalet: {explain(error.errors())}")
