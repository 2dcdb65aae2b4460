"""One process: some services, their consumers, and the web server in front of them."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from importlib.metadata import version

import sqlalchemy as sql
import uvicorn
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, disable_created_metrics, generate_latest

from emailvalet.failure import Failure
from emailvalet.runtime import retention, web
from emailvalet.runtime.consumer import Consumer
from emailvalet.runtime.embedded_log import EmbeddedLog
from emailvalet.runtime.log import Log
from emailvalet.runtime.network import listen
from emailvalet.runtime.service import Runtime, Service
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Outage, Store
from emailvalet.runtime.telemetry import cause, note


def open_log(store: Store, settings: Settings) -> Log:
    if settings.kafka:
        from emailvalet.runtime.kafka_log import KafkaLog

        return KafkaLog(store, settings)
    if settings.database:
        raise Failure("PostgreSQL needs Kafka too: set EMAILVALET_KAFKA")
    return EmbeddedLog(store, settings.data)


@asynccontextmanager
async def running(
    settings: Settings, kinds: Sequence[type[Service]]
) -> AsyncIterator[list[Service]]:
    """Run services until the block ends. If one of them fails, that ends the block."""
    async with AsyncExitStack() as stack:
        store = Store(settings)
        stack.callback(store.close)
        log = open_log(store, settings)
        stack.callback(log.close)
        services = [kind(Runtime(settings, store, log)) for kind in kinds]
        jobs = [log.run(), retention.run(services), *(service.run() for service in services)]
        for service in services:
            stack.push_async_callback(service.subscription.close)
            jobs.append(Consumer(service).run())
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(job) for job in jobs]
                yield services
                for task in tasks:
                    task.cancel()
        except ExceptionGroup as errors:
            raise _first(errors) from None


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def application(services: Sequence[Service]) -> FastAPI:
    runtime = services[0].runtime
    app = FastAPI(
        title="EmailValet",
        version=version("emailvalet"),
        docs_url=None,  # both viewers load their scripts from other hosts
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # errors may quote mail
    )
    app.state.tokens = web.Tokens(runtime.store)
    web.answer_errors_as_problems(app)
    for service in services:
        app.router.routes += service.routes.routes  # an included router costs a layer per request

    @app.get("/healthz", tags=["operations"])
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/readyz", tags=["operations"])
    async def readiness() -> dict[str, str]:
        """The database and the log answer, and each consumer has its share of the topics."""
        await runtime.store.read(lambda tx: tx.execute(sql.select(1)))
        await runtime.log.check()
        if not all(service.subscription.ready for service in services):
            raise Outage("a consumer is still joining its group")
        return {"status": "ready"}

    @app.get("/metrics", tags=["operations"], response_class=Response)
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    disable_created_metrics()  # type: ignore[no-untyped-call]
    return app


class WebServer(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                lifespan="off",
                server_header=False,
                proxy_headers=False,
                timeout_graceful_shutdown=5,
                timeout_keep_alive=75,  # past clients' own, or both may hang up at one moment
            )
        )

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """uvicorn raises a signal again once it has stopped, which would cut our shutdown short."""
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.handle_exit, number, None)
        return nullcontext()


async def serve(settings: Settings, kinds: Sequence[type[Service]]) -> None:
    """Until SIGINT or SIGTERM: then finish the requests in hand, and stop the consumers."""
    try:
        with listen(settings.host, settings.port) as door:
            async with running(settings, kinds) as services:
                server = WebServer(application(services))
                gc.freeze()  # or every full collection would walk through all that was imported
                sys.setswitchinterval(0.001)  # work is handed between threads, and waits this long
                gc.set_threshold(20_000)  # lower than a command's, since this process lives on
                host, port = door.getsockname()[:2]
                names = [kind.name for kind in kinds]
                note(logging.INFO, "started", url=f"http://{host}:{port}", services=names)
                await server.serve([door])
    except Exception as error:
        raise Failure(cause(error)) from None
    note(logging.INFO, "stopped")
