"""The gateway's routes for pages, replies and recent mail."""

import secrets
import time
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import parse_qsl

import sqlalchemy as sql
from fastapi import APIRouter, Depends, Query, Request, Response

from emailvalet.runtime import accounts, devices, ids
from emailvalet.runtime.devices import Device
from emailvalet.runtime.service import Runtime
from emailvalet.runtime.web import Problem, User, json_body, parse_json, read_body, takes
from emailvalet.schemas.api import (
    Accepted,
    ListedMail,
    ListedPage,
    MailList,
    Pages,
    Progress,
    Reply,
)
from emailvalet.schemas.events import DeviceReplied, FilterCorrected, derive_id
from emailvalet.schemas.message import Message
from emailvalet.schemas.user_filters import Correction
from emailvalet.services.pager_gateway import progress, rules
from emailvalet.services.pager_gateway.channels import sms, webhook
from emailvalet.services.pager_gateway.tables import messages, pages, texts

Limit = Annotated[int, Query(ge=1, le=1000)]
LAST_CODE = 2**31 - 1
LAST_PAGE = 2**63 - 1


def add(routes: APIRouter, runtime: Runtime) -> None:
    store = runtime.store

    async def pass_on(device: Device, request_id: str, text: str) -> Accepted:
        """A repeat of the same request gets the same id, so it is carried out once."""
        cause = derive_id(device.id, request_id, text)
        await runtime.log.publish(
            DeviceReplied(id=cause, user=device.user, at=time.time(), device=device.id, text=text)
        )
        return Accepted(id=cause)

    async def newest(
        user: str, order: sql.Column[int], before: int, limit: int
    ) -> tuple[Sequence[sql.RowMapping], int | None]:
        """Some of a user's rows, and where to go on from if there are older ones."""
        older = order.table.select().where(order.table.c.user == user, order < before)
        query = older.order_by(order.desc()).limit(limit + 1)
        rows = await store.read(lambda tx: tx.execute(query).mappings().all())
        return rows[:limit], rows[limit - 1][order] if len(rows) > limit else None

    @routes.post("/v1/devices/{device}/replies", status_code=202, openapi_extra=takes(Reply))
    async def reply_from_device(device: str, request: Request) -> Accepted:
        """A command, signed with the device's secret. The answer comes as a page."""
        body = await read_body(request)
        found = await store.read(lambda tx: devices.get(tx, device))
        if not found or not webhook.is_signed(found.secrets(store.vault), body, request.headers):
            detail = "sign the request with this device's secret, less than five minutes ago"
            raise Problem(401, "bad-signature", detail)
        return await pass_on(found, request.headers["webhook-id"], parse_json(Reply, body).text)

    @routes.post("/v1/replies", status_code=202, openapi_extra=takes(Reply))
    async def reply_with_token(
        user: User, request: Request, reply: Annotated[Reply, Depends(json_body(Reply))]
    ) -> Accepted:
        """A command from the console's pager. The answer is listed at /v1/pages."""
        device = await store.write(lambda tx: devices.console(tx, user))
        key = request.headers.get("idempotency-key") or secrets.token_hex()
        return await pass_on(device, key, reply.text)

    @routes.post(sms.PATH, response_class=Response)
    async def reply_by_sms(request: Request) -> Response:
        """Twilio's webhook for incoming messages."""
        body = (await read_body(request)).decode(errors="replace")
        form = parse_qsl(body, keep_blank_values=True)
        if not sms.is_signed(runtime.settings, form, request.headers.get("x-twilio-signature", "")):
            detail = "the signature fits neither EMAILVALET_PUBLIC_URL nor EMAILVALET_TWILIO_TOKEN"
            raise Problem(401, "bad-signature", detail)
        fields = dict(form)
        number = fields.get("From", "")
        if device := await store.read(lambda tx: devices.with_number(tx, number)):
            if not device.enabled:  # if it is still opted out, the next page will show that
                await store.write(lambda tx: devices.switch(tx, device.id, enabled=True))
            await pass_on(device, fields.get("MessageSid", ""), fields.get("Body", ""))
        return Response("<Response/>", media_type="text/xml")  # a stranger gets no answer either

    @routes.get("/v1/pages")
    async def list_pages(
        user: User, limit: Limit = 50, before: Annotated[int, Query(ge=0, le=LAST_PAGE)] = LAST_PAGE
    ) -> Pages:
        """What was sent, or is to be sent, to any of the user's devices."""
        rows, last = await newest(user, pages.c.seq, before, limit)
        listed = [ListedPage(**{**row, "code": str(row["code"] or "")}) for row in rows]
        return Pages(pages=listed, next=last)

    @routes.get("/v1/mail")
    async def list_mail(
        user: User, limit: Limit = 50, before: Annotated[int, Query(ge=0, le=LAST_CODE)] = LAST_CODE
    ) -> MailList:
        """Recent mail, paged and held."""
        rows, last = await newest(user, messages.c.code, before, limit)
        listed = [ListedMail(**row, verdict=rules.VERDICTS[row["rule"]]) for row in rows]
        return MailList(mail=listed, next=last)

    @routes.post("/v1/mail/{id}/filter", status_code=202, openapi_extra=takes(Correction))
    async def correct_filters(
        user: User, id: str, correction: Annotated[Correction, Depends(json_body(Correction))]
    ) -> Accepted:
        """Say which filter a recent message belongs to. The outcome is listed at /v1/pages."""
        same = (texts.c.user == user) & (texts.c.code == messages.c.code)
        text = sql.select(texts.c.message).where(same, messages.c.id == id, messages.c.user == user)
        stored = None
        if ids.belongs_to(user, id):
            stored = await store.read(lambda tx: tx.execute(text).scalar())
        if not stored:
            raise Problem(404, "not-found", "you have no recent message with that id")
        corrected = FilterCorrected(
            id=secrets.token_hex(12),
            user=user,
            at=time.time(),
            message=Message.model_validate_json(stored),
            filter=correction.filter,
            device=(await store.write(lambda tx: devices.console(tx, user))).id,
        )
        await runtime.log.publish(corrected)
        return Accepted(id=id)

    @routes.get("/v1/progress")
    async def show_progress(user: User, days: Annotated[int, Query(ge=1, le=90)] = 14) -> Progress:
        """Pages and wanted mail, by day and by score. Days with no mail are left out."""
        return await store.read(
            lambda tx: progress.report(tx, accounts.get(tx, user), time.time(), days)
        )
