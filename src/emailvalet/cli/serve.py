"""`emailvalet serve`"""

from typing import TYPE_CHECKING, Annotated

import typer

from emailvalet.cli.options import Data

if TYPE_CHECKING:
    from emailvalet.runtime.service import Service


def services(only: str | None = None) -> list[type["Service"]]:
    """Each is imported only if it is to run: the classifier alone takes 100 MB."""
    kinds: list[type[Service]] = []
    if only in (None, "ingest"):
        from emailvalet.services.ingest.service import Ingest

        kinds.append(Ingest)
    if only in (None, "classifier"):
        from emailvalet.services.classifier.service import Classifier

        kinds.append(Classifier)
    if only in (None, "pager-gateway"):
        from emailvalet.services.pager_gateway.service import PagerGateway

        kinds.append(PagerGateway)
    if only in (None, "feedback"):
        from emailvalet.services.feedback.service import FeedbackService

        kinds.append(FeedbackService)
    return kinds


def serve(
    data: Data = None,
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="[default: 8000]")] = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="SERVICE", help="ingest, classifier, pager-gateway or feedback"),
    ] = None,
    smtp_relay: Annotated[
        str | None, typer.Option(metavar="URL", help="Sends answers: smtp://user:password@host")
    ] = None,
    smtp_port: Annotated[int | None, typer.Option(help="Take mail by SMTP here.")] = None,
    lmtp_port: Annotated[int | None, typer.Option(help="Take mail by LMTP here.")] = None,
) -> None:
    """Run all four services in one process, or one of them.

    Each option is also a variable, such as EMAILVALET_PORT. EMAILVALET_KAFKA and
    EMAILVALET_DATABASE select Kafka and PostgreSQL in place of the data folder.
    """
    options = dict(locals())

    import uvloop

    from emailvalet.runtime import server, telemetry
    from emailvalet.runtime.settings import Settings

    settings = Settings.load(**options)
    telemetry.log_as_json()
    uvloop.run(server.serve(settings, services(settings.only)))
