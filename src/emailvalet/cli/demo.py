"""`emailvalet demo`"""

from typing import Annotated

import typer

from emailvalet.cli.serve import services


def demo(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="[default: 8000, or else a free one]")
    ] = None,
    every: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="Between messages, at first.")
    ] = 8,
) -> None:
    """Try it with an invented user and invented mail, in the browser or the terminal.

    Nothing is kept, no mail leaves the machine, and EMAILVALET_* variables are ignored.
    """
    import uvloop

    from emailvalet.demo import show
    from emailvalet.runtime import telemetry

    telemetry.log_as_json()
    uvloop.run(show.run(port, every, services()))
    print("\nThe demo has ended, and its data is deleted.")
