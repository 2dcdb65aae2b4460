"""Carry out what the user typed, and answer on the device that they typed it on."""

from datetime import datetime

import sqlalchemy as sql

from emailvalet.failure import Failure
from emailvalet.runtime import accounts
from emailvalet.runtime.devices import Device
from emailvalet.runtime.store import Row
from emailvalet.schemas.events import (
    DeviceReplied,
    FilterCorrected,
    Sign,
    UserActed,
    derive_id,
)
from emailvalet.schemas.message import Message
from emailvalet.services.pager_gateway import arrivals, commands, layout, rules
from emailvalet.services.pager_gateway.answers import Postman
from emailvalet.services.pager_gateway.commands import Command
from emailvalet.services.pager_gateway.layout import Sheet
from emailvalet.services.pager_gateway.pager import Pager, screen_of
from emailvalet.services.pager_gateway.tables import messages, pages

MAX_SNOOZE_SECONDS = 30 * 86_400
SIGNS = {
    "read": Sign.READ,
    "more": Sign.READ,
    "answer": Sign.REPLIED,
    "plus": Sign.PLUS,
    "minus": Sign.MINUS,
}


class Conversation:
    def __init__(self, pager: Pager, device: Device, reply: DeviceReplied, postman: Postman):
        self._pager = pager
        self._device = device
        self._screen = screen_of(device)
        self._reply = reply
        self._postman = postman

    def carry_out(self) -> None:
        state = self._pager.state
        if self._reply.at < state.restored:  # the log is being read again, and this was carried out
            return
        command = commands.parse(self._reply.text)
        was_hinted, state.hinted = state.hinted, command is None
        if command is None:
            # Twice in a row, it may be an auto-responder, and each hint would draw another.
            if not (was_hinted and self._device.kind in ("sms", "email")):
                self._say(self._note(*commands.HINT))
            return
        state.threads = {}  # the user is following along, so the next message is no interruption
        if command.verb in ("list", "snooze", "auto", "all", "help"):
            self._say(self._general(command))
            self._announce(None, None)
        elif mail := self._find(command.number):
            sign = SIGNS.get(command.verb)
            self._say(self._about(mail, command), mail)
            self._announce(mail.id if sign else None, sign)

    def _general(self, command: Command) -> Sheet:
        match command.verb:
            case "list":
                return self._list(max(command.number or 1, 1))
            case "snooze":
                return self._snooze(command.number or 0)
            case "auto":
                self._change(mode="auto")
                return self._note("Auto mode: unwanted mail is held.", "L lists it. ALL pages all.")
            case "all":
                self._change(mode="training")
                return self._note("Training mode: all mail is paged.", "AUTO holds the unwanted.")
        return Sheet("\n".join(map(self._screen.clip, commands.HELP[: self._screen.rows])))

    def _about(self, mail: Row, command: Command) -> Sheet | None:
        try:
            match command.verb:
                case "read" | "more":
                    position = self._position(mail) if command.verb == "more" else None
                    return layout.later_page(self._screen, mail.code, self._text(mail), position)
                case "answer":
                    self._postman.queue(
                        self._pager, self._reply, mail.code, self._text(mail), command.text
                    )
                    return None  # the postman says how it went
                case "plus":
                    return self._note(f"#{mail.code} noted as wanted.")
                case "minus":
                    return self._note(f"#{mail.code} noted as not wanted.")
                case "why":
                    verdict = f"#{mail.code} {mail.score:.0%}, {rules.VERDICTS[mail.rule]}"
                    return self._note(verdict, *mail.reasons)
                case "filter":
                    self._correct_filter(mail, command.text)
                    return None
            return self._list_sender(mail, command.verb)
        except Failure as failure:
            return self._note(f"#{mail.code} failed: {failure}")

    def _find(self, code: int | None) -> Row | None:
        """Without a code, it is the message that was last on the screen."""
        if code is None:
            code = self._pager.tx.execute(self._shown(pages.c.code)).scalar()
        if code is not None and (mail := self._pager.find(code)):
            return mail
        missing = "Nothing to read on." if code is None else f"There is no #{code}."
        self._say(self._note(missing, "L lists waiting mail."))
        return None

    def _position(self, mail: Row) -> int | None:
        here = (pages.c.code == mail.code, pages.c.device == self._device.id)
        return self._pager.tx.execute(self._shown(pages.c.position).where(*here)).scalar()

    def _shown(self, column: sql.Column[int]) -> sql.Select[int]:
        reading = (pages.c.user == self._pager.user, pages.c.position.is_not(None))
        seen = pages.c.status.in_(("waiting", "delivered"))
        return sql.select(column).where(*reading, seen).order_by(pages.c.seq.desc()).limit(1)

    def _text(self, mail: Row) -> Message:
        if message := self._pager.message(mail.code):
            return message
        raise Failure("its text has expired")

    def _list(self, number: int) -> Sheet:
        waiting = (messages.c.user == self._pager.user) & messages.c.waiting
        count = self._pager.tx.execute(sql.select(sql.func.count()).where(waiting)).scalar_one()
        rows = layout.list_rows(self._screen)
        mail = arrivals.most_important(self._pager, waiting, (number - 1) * rows, rows)
        if not mail:
            return self._note("No more mail is waiting." if count else "No mail is waiting.")
        more = f", more: L {number + 1}" if count > number * rows else ""
        return layout.listing(self._screen, f"{count} waiting{more}", mail)

    def _snooze(self, seconds: int) -> Sheet:
        pager = self._pager
        before = pager.state.snoozed_until
        until = pager.state.snoozed_until = pager.now + min(seconds, MAX_SNOOZE_SECONDS)
        for table in (messages, pages):  # whatever was waiting for the last snooze to end
            waiting = table.update().where(table.c.user == pager.user, table.c.due == before)
            pager.tx.execute(waiting.values(due=until))
        if not seconds:
            return self._note("Paging again.")
        end = datetime.fromtimestamp(until, pager.profile.timezone)
        return self._note(f"Snoozed until {end:%a %d %b %H:%M %Z}.", "SNOOZE OFF ends it.")

    def _list_sender(self, mail: Row, verb: str) -> Sheet:
        profile = self._pager.profile
        lists = {
            name: [entry for entry in entries if entry != mail.address]
            + ([mail.address] if verb == name else [])
            for name, entries in (("vip", profile.vip), ("mute", profile.mute))
        }
        try:
            self._change(**lists)
        except ValueError:
            raise Failure("the sender has no usable address, or the list is full") from None
        if verb == "reset":
            return self._note(f"#{mail.code} No rule now for {mail.address}")
        heading = "Always paging" if verb == "vip" else "Never paging"
        undo = f"UN{verb.upper()} {mail.code} undoes it."
        return self._note(f"#{mail.code} {heading} {mail.address}", undo)

    def _correct_filter(self, mail: Row, name: str) -> None:
        """Filters are the classifier's, so it is the one that confirms."""
        reply = self._reply
        self._pager.tx.publish(
            FilterCorrected(
                id=derive_id("filter", reply.id),
                user=reply.user,
                at=reply.at,
                message=self._text(mail),
                filter=None if name.lower() in ("no", "none") else name,
                device=reply.device,
            )
        )

    def _change(self, **changes: object) -> None:
        self._pager.profile = accounts.change(self._pager.tx, self._pager.user, changes)

    def _note(self, *paragraphs: str) -> Sheet:
        return layout.note(self._screen, *paragraphs)

    def _say(self, sheet: Sheet | None, mail: Row | None = None) -> None:
        if sheet:
            about = {"message": mail.id, "code": mail.code} if mail else {}
            reply = self._reply
            self._pager.send(reply.id, "reply", sheet, device=self._device, at=reply.at, **about)

    def _announce(self, message: str | None, sign: Sign | None) -> None:
        reply = self._reply
        cause = derive_id("acted", reply.id)
        acted = UserActed(id=cause, user=reply.user, at=reply.at, message=message, sign=sign)
        self._pager.tx.publish(acted)
        if message:
            self._pager.dismiss(message)
