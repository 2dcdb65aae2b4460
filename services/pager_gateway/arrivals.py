"""Page mail as it is scored, or hold it and bring it up later."""

import sqlalchemy as sql

from emailvalet.runtime.store import Row
from emailvalet.schemas.events import MessageScored
from emailvalet.schemas.message import Message
from emailvalet.services.pager_gateway import layout, prose, rules
from emailvalet.services.pager_gateway.pager import PageKind, Pager
from emailvalet.services.pager_gateway.tables import messages, texts

AUTO_BURST_MINUTES = 5
MAX_THREAD_IDS = 100


def receive(pager: Pager, scored: MessageScored) -> None:
    message = scored.message
    thread = _thread(message) if _burst_seconds(pager) else []
    paged_until = max((pager.state.threads.get(key, 0.0) for key in thread), default=0.0)
    case = pager.situation(
        sender=author(message), advice=scored.action, thread_paged_until=paged_until
    )
    rule, outcome = rules.judge(case)
    code = pager.state.last_code = pager.state.last_code + 1
    row = {"user": pager.user, "code": code, "at": scored.at}
    pager.tx.add(texts, **row, message=message.as_json)
    pager.tx.add(
        messages,
        **row,
        id=scored.id,
        sender=prose.sender(message),
        address=case.sender,
        subject=prose.subject(message)[:300],
        score=scored.score,
        reasons=scored.reasons,
        advice=scored.action,
        action=outcome.action,
        rule=rule,
        waiting=True,
        due=outcome.until,
    )
    if outcome.action != "hold":
        _page(pager, scored.id, code, message, outcome.action, at=scored.at)
        _mark_thread(pager, thread, pager.now + _burst_seconds(pager))
    elif rule == "burst":
        _mark_thread(pager, thread, paged_until)


def author(message: Message) -> str:
    """A list that puts its own address in From names the writer in Reply-To."""
    is_rewritten = "list-id" in message.headers and " via " in message.sender.name
    return (message.reply_to[0] if is_rewritten and message.reply_to else message.sender).key


def bring_up(pager: Pager) -> None:
    """Send the held mail whose time has come: as its own page if it is alone, else as a digest."""
    due = (messages.c.user == pager.user) & (messages.c.due <= pager.now)
    _, outcome = rules.judge(pager.situation())
    if outcome.action == "hold":
        pager.tx.execute(messages.update().where(due).values(due=outcome.until))
        return
    count = pager.tx.execute(sql.select(sql.func.count()).where(due)).scalar_one()
    best = most_important(pager, due, 0, layout.list_rows(pager.screen))
    if not best:
        return
    if count == 1 and best[0].rule in rules.DEFERRING and (message := pager.message(best[0].code)):
        kind: PageKind = "notify" if best[0].advice == "notify" else "forward"
        _page(pager, best[0].id, best[0].code, message, kind, at=pager.now)
        pager.tx.execute(messages.update().where(due).values(action=kind))
    else:
        title = f"Digest: {count} held" + (", L for all" if count > len(best) else "")
        pager.send(f"digest {best[0].id}", "notice", layout.listing(pager.screen, title, best))
    pager.tx.execute(messages.update().where(due).values(due=None))


def most_important(
    pager: Pager, among: sql.ColumnElement[bool], skip: int, count: int
) -> list[Row]:
    order = (messages.c.rule == "muted", messages.c.rule != "vip", messages.c.score.desc())
    best = messages.select().where(among).order_by(*order, messages.c.code.desc())
    return list(pager.tx.execute(best.offset(skip).limit(count)))


def _page(
    pager: Pager, message_id: str, code: int, message: Message, kind: PageKind, at: float
) -> None:
    sheet = layout.first_page(pager.screen, code, message, with_text=kind == "forward")
    pager.send(message_id, kind, sheet, message=message_id, code=code, at=at)
    if pager.state.paged_today == pager.cap:
        reached = f"That is today's cap of {pager.cap} pages. The rest is held until tomorrow."
        pager.tell(f"cap {message_id}", reached, "L lists it.")


def _burst_seconds(pager: Pager) -> float:
    """Training mode pages every message, unless the user has chosen a time."""
    minutes = pager.profile.burst_minutes
    if minutes is None:
        minutes = AUTO_BURST_MINUTES if pager.profile.mode == "auto" else 0
    return minutes * 60


def _thread(message: Message) -> list[str]:
    ids = (message.message_id, message.in_reply_to, *message.references[:1])
    return [message_id for message_id in ids if message_id]


def _mark_thread(pager: Pager, thread: list[str], until: float) -> None:
    if thread:
        recent = [item for item in pager.state.threads.items() if item[1] > pager.now]
        pager.state.threads = dict(recent[-MAX_THREAD_IDS:]) | dict.fromkeys(thread, until)
