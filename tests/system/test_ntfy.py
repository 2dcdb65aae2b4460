"""Against a real ntfy server, whose access rules are those of docs/ntfy.md."""

import asyncio
import json
import os
import shutil
from contextlib import aclosing

import httpx
import pytest

from emailvalet.runtime.devices import Secrets
from emailvalet.schemas.api import Page
from emailvalet.services.pager_gateway.channels import ntfy
from emailvalet.services.pager_gateway.channels.base import Line, Undelivered, sessions
from tests.support.installation import Installation
from tests.support.servers import ROOT, Server
from tests.support.waiting import require, until

# ntfy's users need a password, though only the token is used.
PASSWORD_HASH = "$2a$10$2x.qlmQfd/wbIaNjV6IoLOfe/PqN172reRjqjdksO.kE.Jn/Ncvny"
TOKEN = "tk_" + "0" * 29
SIGNED_IN = {"Authorization": f"Bearer {TOKEN}"}


class Ntfy(Server):
    def __init__(self, **extra):
        program = shutil.which("ntfy", path=f"{ROOT}/.servers/ntfy/bin:{os.environ['PATH']}")
        require(program, "install the ntfy server: conda-forge has it")
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        settings = {
            "listen-http": f"127.0.0.1:{self.port}",
            "visitor-request-limit-exempt-hosts": "127.0.0.1",
            "auth-file": "users.db",
            "auth-default-access": "deny-all",
            "auth-users": [f"me:{PASSWORD_HASH}:user"],
            "auth-tokens": [f"me:{TOKEN}"],
            "auth-access": ["me:valet-*:read-write", "everyone:valet-buttons-*:write-only"],
        }
        (self.folder / "server.yml").write_text(json.dumps(settings | extra))
        self.command = [program, "serve", "--config", "server.yml"]


@pytest.fixture(scope="module")
def server():
    with Ntfy() as running:
        yield running


@pytest.fixture
def secrets(server, request):
    return Secrets(target=server.url, secret=request.node.name, token=TOKEN)


@pytest.fixture(scope="module")
def phone():
    with httpx.Client(timeout=30, trust_env=False) as client:
        yield client


def notifications(phone, url, count):
    def fetch():
        rows = phone.get(f"{url}/json?poll=1", headers=SIGNED_IN).content.splitlines()
        return len(rows) >= count and list(map(json.loads, rows))

    return until(fetch, what=f"{count} notifications")


def send(secrets, text):
    async def over_a_line():
        async with sessions() as http:
            line = Line(None, secrets, "", None, http[True])
            await ntfy.send(line, "id", Page(message="m", code="1", text=text))

    asyncio.run(over_a_line())


def test_buttons_work_for_one_message_and_typed_replies_for_any(server, phone, tmp_path):
    with Installation(tmp_path) as valet:
        user = valet.start().add_user()
        adding = ("device", "add", user.name, "ntfy", server.url, "--token", TOKEN, "--json")
        added = valet.command(*adding)
        user.submit(text="first text")
        user.submit(text="second text")
        first, _ = notifications(phone, added["pages_url"], 2)
        assert [button["label"] for button in first["actions"]] == ["Read", "Wanted", "Not wanted"]
        assert added["replies_url"] not in json.dumps(first) and TOKEN not in json.dumps(first)
        read = first["actions"][0]
        for body in (read["body"].replace("R 1", "R 2"), "A 1 forged", read["body"]):
            phone.post(read["url"], content=body).raise_for_status()
        assert notifications(phone, added["pages_url"], 3)[2]["message"].startswith("first text")

        # Until a page is recorded as delivered, a crash sends it again.
        until(lambda: all(page["status"] == "delivered" for page in user.pages()))
        valet.process("pager-gateway").kill()
        phone.post(added["replies_url"], content="- 2", headers=SIGNED_IN).raise_for_status()
        valet.start()
        later = notifications(phone, added["pages_url"], 4)[3:]
        assert [one["message"] for one in later] == ["#2 noted as not wanted."]


@pytest.mark.parametrize(
    ("row", "rows", "count"),
    [("я" * 100, 15, 1), ("語" * 50, 40, 3), ('"' * 100, 40, 3)],
    ids=["cyrillic", "wide", "escaped"],
)
def test_a_large_screen_arrives_whole_and_as_text(phone, secrets, row, rows, count):
    send(secrets, text := "\n".join([row] * rows))
    parts = notifications(phone, ntfy.topic_url(secrets, "pages"), 1)
    assert "\n".join(part["message"] for part in parts) == text and len(parts) <= count


def test_a_wrong_token_is_reported(secrets):
    with pytest.raises(Undelivered, match="needs a token"):
        send(secrets.model_copy(update={"token": TOKEN.replace("0", "1")}), "text")


def test_an_overlong_event_holds_up_no_reply(phone, secrets):
    async def first_reply():
        async with sessions() as http:
            line = Line(None, secrets, "", None, http[True])
            async with asyncio.timeout(30), aclosing(ntfy.replies(line)) as replies:
                return await anext(replies)

    long_link = {"Click": "https://example.org/" + "x" * 600_000}
    phone.post(ntfy.topic_url(secrets, "buttons"), headers=long_link)
    command = f"+ 1 {secrets.tag('button', '+ 1')}"
    phone.post(ntfy.topic_url(secrets, "buttons"), content=command).raise_for_status()
    assert asyncio.run(first_reply())[2] == "+ 1"


def test_a_device_rests_once_the_daily_quota_is_spent():
    with Ntfy(
        **{"visitor-message-daily-limit": 1, "visitor-request-limit-exempt-hosts": ""}
    ) as own:
        secrets = Secrets(target=own.url, secret="", token=TOKEN)
        with pytest.raises(Undelivered, match="42908") as caught:
            for _ in range(3):  # the quota may start afresh in between
                send(secrets, "text")
    assert caught.value.retry_after == ntfy.PAUSES[42908]
