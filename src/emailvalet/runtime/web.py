"""What the routes of every service share: errors, tokens and bounded bodies."""

import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import Counter
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from emailvalet.failure import Failure, explain
from emailvalet.runtime import accounts
from emailvalet.runtime.rounds import Rounds
from emailvalet.runtime.store import Outage, Store
from emailvalet.runtime.telemetry import OUTAGES
from emailvalet.schemas.api import ProblemDocument

M = TypeVar("M", bound=BaseModel)
MAX_JSON_BYTES = 64 * 1024
MAX_JSON_COMMAS = 1_000_000

PROBLEMS = Counter("emailvalet_problems", "Requests that were refused or failed", ["type"])
for _kind in ("unavailable", "internal"):
    PROBLEMS.labels(_kind)

_DOCUMENT = {"application/problem+json": {"schema": ProblemDocument.model_json_schema()}}
PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": "A problem document", "content": _DOCUMENT} for status in ("4XX", 503)
}


class Problem(Exception):
    """Answered as an RFC 9457 document. `kind` is part of the interface; `detail` is not."""

    def __init__(self, status: int, kind: str, detail: str, **headers: str) -> None:
        self.status = status
        self.kind = kind
        self.detail = detail
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}

    def response(self) -> Response:
        document = ProblemDocument(
            type=f"urn:emailvalet:{self.kind}",
            title=HTTPStatus(self.status).phrase,
            status=self.status,
            detail=self.detail,
        )
        body = document.model_dump_json()
        return Response(body, self.status, self.headers, "application/problem+json")


def answer_errors_as_problems(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        problem = _as_problem(error)
        PROBLEMS.labels(problem.kind).inc()
        return problem.response()

    expected = (Problem, Failure, HTTPException, RequestValidationError, ValidationError)
    for kind in (*expected, ClientDisconnect, Exception):
        app.add_exception_handler(kind, answer)


def _as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case Outage():
            OUTAGES.inc()
            # The cause can name the operator's hosts, so it is not for the caller.
            return Problem(503, "unavailable", "the service is busy or down", retry_after="5")
        case Failure():
            return Problem(422, "invalid", str(error))
        case RequestValidationError() | ValidationError():
            return Problem(422, "invalid", explain(error.errors()))
        case HTTPException():
            kind = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
            return Problem(error.status_code, kind, error.detail, **(error.headers or {}))
        case ClientDisconnect():
            return Problem(400, "bad-request", "the request was cut short")
    return Problem(500, "internal", "the server's log has the cause")


class _Bearer(HTTPBearer):
    """Gives the id of the user whose token the request carries."""

    def __init__(self) -> None:
        super().__init__(scheme_name="token")

    async def __call__(self, request: Request) -> str:  # type: ignore[override]
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        tokens: Tokens = request.app.state.tokens
        if scheme.lower() == "bearer" and (user := await tokens.owner(token.strip())):
            return user
        detail = "send a valid token as `Authorization: Bearer TOKEN`"
        raise Problem(401, "unauthorized", detail, www_authenticate="Bearer")


class Tokens:
    """Remembers good tokens briefly, so that most requests need no query."""

    def __init__(self, store: Store) -> None:
        self._lookups: Rounds[str, str | None] = Rounds(
            lambda hashes: store.read(lambda tx: accounts.token_owners(tx, hashes))
        )
        self._owners: dict[str, str] = {}
        self._expiry = 0.0

    async def owner(self, token: str) -> str | None:
        if time.monotonic() > self._expiry:
            self._owners, self._expiry = {}, time.monotonic() + accounts.TOKEN_CACHE_SECONDS
        hashed = accounts.hash_token(token)
        if user := self._owners.get(hashed):
            return user
        if user := await self._lookups.ask(hashed):
            self._owners[hashed] = user
        return user


bearer = _Bearer()
User = Annotated[str, Depends(bearer)]


async def read_body(
    request: Request, limit: int = MAX_JSON_BYTES, take: Callable[[int], None] = lambda size: None
) -> bytes:
    """`take` hears of each piece as it comes, and may refuse it."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    chunks, size = [], 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise _too_large(limit)
        take(len(chunk))
        chunks.append(chunk)
    return b"".join(chunks)


def _too_large(limit: int) -> Problem:
    size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
    return Problem(413, "too-large", f"the body is larger than {size}")


def parse_json(model: type[M], body: bytes) -> M:
    if body.count(b",") > MAX_JSON_COMMAS:  # a parsed value takes 50 times its shortest text
        raise Problem(413, "too-large", f"the JSON holds more than {MAX_JSON_COMMAS:,} commas")
    return model.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))


def json_body(model: type[M], limit: int = MAX_JSON_BYTES) -> Callable[..., Awaitable[M]]:
    """FastAPI's own bodies have no size limit, and are read before the token is checked."""

    async def read(request: Request, user: User) -> M:
        return parse_json(model, await read_body(request, limit))

    return read


def takes(model: type[BaseModel], *raw_types: str) -> dict[str, Any]:
    """The OpenAPI for a body that the route reads itself."""
    schema = model.model_json_schema()
    content = {"application/json": {"schema": _inline(schema, schema.pop("$defs", {}))}}
    content |= {kind: {"schema": {"type": "string", "format": "binary"}} for kind in raw_types}
    return {"requestBody": {"required": True, "content": content}}


def _inline(node: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return [_inline(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _inline(definitions[node["$ref"].rpartition("/")[2]], definitions)
    return {key: _inline(value, definitions) for key, value in node.items() if key != "mapping"}
