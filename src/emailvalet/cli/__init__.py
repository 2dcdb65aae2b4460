"""The `emailvalet` command, and the one place that wires the services together.

Commands import what they need when they run, so that `--help` starts at once.
"""

import sys

import typer

from emailvalet.failure import Failure

app = typer.Typer(
    help="Learns which mail you want at once, and sends it to your pager or phone.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except (Failure, OSError) as error:
        sys.exit(f"emailvalet: {error}")
