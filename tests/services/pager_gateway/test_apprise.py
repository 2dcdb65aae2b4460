import asyncio
import threading

from apprise import Apprise

from emailvalet.runtime.devices import Secrets
from emailvalet.schemas.api import Page
from emailvalet.services.pager_gateway.channels import apprise
from emailvalet.services.pager_gateway.channels.base import Line


def test_plugins_are_loaded_off_the_event_loop(receiver, monkeypatch):
    threads, add = [], Apprise.add

    def watched(self, url):
        threads.append(threading.current_thread())
        return add(self, url)

    monkeypatch.setattr(Apprise, "add", watched)
    secrets = Secrets(target=receiver.url.replace("http", "json"), secret="")
    page = Page(message="", code="", text="Lunch?")
    asyncio.run(apprise.send(Line(None, secrets, "", None, None), "id", page))
    assert receiver.pages(1)[0]["message"] == "Lunch?"
    assert threads and threading.current_thread() not in threads
