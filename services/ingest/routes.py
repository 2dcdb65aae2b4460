"""Mail by REST."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, get_args

import sqlalchemy as sql
from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from emailvalet.failure import explain
from emailvalet.mail.parse import MAX_BYTES, Unreadable
from emailvalet.mail.submitted import as_message
from emailvalet.runtime import ids
from emailvalet.runtime.log import Allowance
from emailvalet.runtime.service import Runtime
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.web import Problem, User, bearer, json_body, parse_json, read_body, takes
from emailvalet.schemas.api import Accepted, NewMessage, NewMessages, RawMessage, Refused, Results
from emailvalet.schemas.events import Folder, derive_id
from emailvalet.schemas.mail_accounts import MailAccountInfo, NewMailAccount
from emailvalet.schemas.message import Message
from emailvalet.services.ingest import intake as mail
from emailvalet.services.ingest import mail_accounts
from emailvalet.services.ingest.imap import Login
from emailvalet.services.ingest.intake import Intake, TooFast
from emailvalet.services.ingest.tables import requests

MAX_UPLOADING_BYTES = 4 * MAX_BYTES
BATCH_STEP = 50
FOLDERS = get_args(Folder)


class _Submission(APIRoute):
    """Passes the arguments itself. FastAPI would take nearly as long over them as parsing does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[None, None, Response]]:
        async def handle(request: Request) -> Response:
            user = await bearer(request)
            folder = request.query_params.get("folder", "inbox")
            if folder not in FOLDERS:
                raise Problem(422, "invalid", "query.folder: it is 'inbox' or 'sent'")
            response: Response = await self.endpoint(user, request, folder)
            return response

        return handle


def add(routes: APIRouter, runtime: Runtime, intake: Intake) -> None:
    store = runtime.store
    uploads = Allowance(MAX_UPLOADING_BYTES)

    probes = ThreadPoolExecutor(4)  # of their own, since a silent host holds one for long

    async def pace(user: str, count: int = 1, may_refuse: bool = True) -> None:
        try:
            await intake.pace(user, count, may_refuse)
        except TooFast as error:
            raise Problem(429, "rate-limited", str(error), retry_after="2") from None

    async def submit(user: User, request: Request, folder: Folder = "inbox") -> Response:
        """Take one message, raw or as JSON. It is durable when this answers.

        A retry with the same `Idempotency-Key` header, or the same content, gets the same id.
        """
        await pace(user)
        with uploads.share() as take:
            body = await read_body(request, MAX_BYTES, take)
            message = await _read(request.headers.get("content-type", ""), body)
            id = None
            if key := request.headers.get("idempotency-key"):
                id = ids.of_request(user, key)
                await store.write(partial(_claim, user, id, derive_id(folder, body)))
            id = await intake.accept("rest", user, folder, message, body, id=id)
        return Response(f'{{"id":"{id}"}}', 202, media_type="application/json")

    routes.add_api_route(
        "/v1/messages",
        submit,
        methods=["POST"],
        status_code=202,
        response_model=Accepted,
        openapi_extra=takes(NewMessage, "message/rfc822"),
        route_class_override=_Submission,
    )

    @routes.post("/v1/messages/batch", status_code=202, openapi_extra=takes(NewMessages))
    async def submit_many(user: User, request: Request, folder: Folder = "inbox") -> Results:
        """Take up to 1,000 messages. One that can't be read stops none of the others."""

        async def accept(item: object) -> Accepted | Refused:
            try:
                if isinstance(item, dict) and "raw" in item:
                    message = await mail.read(raw := RawMessage.model_validate(item).raw)
                else:
                    new = NewMessage.model_validate(item)
                    raw, message = new.model_dump_json().encode(), as_message(new)
            except ValidationError as error:
                return Refused(error=explain(error.errors()))
            except Unreadable as error:
                return Refused(error=str(error))
            return Accepted(id=await intake.accept("rest", user, folder, message, raw))

        results: list[Accepted | Refused] = []
        with uploads.share() as take:
            body = await read_body(request, MAX_BYTES, take)
            batch = parse_json(NewMessages, body).messages
            for start in range(0, len(batch), BATCH_STEP):  # so other users get turns in between
                step = batch[start : start + BATCH_STEP]
                await pace(user, len(step), may_refuse=not results)
                results += await asyncio.gather(*map(accept, step))
        return Results(results=results)

    @routes.get("/v1/mail-accounts")
    async def list_mail_accounts(user: User) -> list[MailAccountInfo]:
        return await store.read(lambda tx: mail_accounts.of_user(tx, user))

    @routes.post("/v1/mail-accounts", status_code=201, openapi_extra=takes(NewMailAccount))
    async def add_mail_account(
        user: User, new: Annotated[NewMailAccount, Depends(json_body(NewMailAccount))]
    ) -> MailAccountInfo:
        """Watch an IMAP account, or replace its password. The login is tried first."""
        login = Login(**new.model_dump())
        progress = await asyncio.wrap_future(probes.submit(mail_accounts.probe, login, False))
        return await store.write(lambda tx: mail_accounts.add(tx, user, login, False, progress))

    @routes.delete("/v1/mail-accounts/{account}", status_code=204)
    async def remove_mail_account(user: User, account: str) -> None:
        if not await store.write(lambda tx: mail_accounts.remove(tx, user, account)):
            raise Problem(404, "not-found", "you have no mail account with that id")


async def _read(content_type: str, body: bytes) -> Message:
    """The body decides where the type doesn't: curl calls everything a form unless told."""
    if content_type.lower().startswith("multipart/form-data"):
        raise Problem(415, "unsupported-media-type", "send message/rfc822 or application/json")
    if "json" in content_type.lower() or body[:100].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{":
        return as_message(parse_json(NewMessage, body))
    try:
        return await mail.read(body)
    except Unreadable as error:
        raise Problem(422, "unreadable-message", str(error)) from None


def _claim(user: str, id: str, content_hash: str, tx: Transaction) -> None:
    tx.add_if_absent(requests, id=id, user=user, content_hash=content_hash, stored=time.time())
    first = sql.select(requests.c.content_hash).where(requests.c.id == id)
    if tx.execute(first).scalar() != content_hash:
        raise Problem(422, "idempotency-key-reused", "that key was used for a different message")
