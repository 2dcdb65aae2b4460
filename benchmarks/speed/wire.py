"""HTTP and SMTP clients and a webhook device that cost almost nothing, as they share the cores."""

import asyncio
import re
import threading
import time
from urllib.parse import urlsplit

import uvloop

from tests.support.waiting import free_port, until

_LENGTH = re.compile(rb"(?i)content-length: *(\d+)")


def request(path, headers, body):
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    head = f"POST {path} HTTP/1.1\r\nHost: valet\r\n{fields}Content-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


async def _read(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    return head, await reader.readexactly(int(_LENGTH.search(head)[1]))


def send(url, requests, connections=32, per_second=None):
    """Return when each was due, and the body of its response.

    A paced request is timed from when it should have gone, so a stall counts in full.
    """
    results = [None] * len(requests)
    queue = iter(enumerate(requests))

    async def work(start):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        for number, data in queue:
            due = start + number / per_second if per_second else time.perf_counter()
            if per_second:
                await asyncio.sleep(due - time.perf_counter())
            due = min(due, time.perf_counter())
            writer.write(data)
            head, body = await _read(reader)
            assert head[9:10] == b"2", body
            results[number] = due, body
        writer.close()

    async def main():
        start = time.perf_counter() + 0.05
        await asyncio.gather(*(work(start) for _ in range(connections)))

    uvloop.run(main())
    return results


def send_by_smtp(port, recipient, messages, connections=32):
    """As Postfix does, with the envelope's three commands sent together."""
    envelope = f"MAIL FROM:<list@example.net>\r\nRCPT TO:<{recipient}>\r\nDATA\r\n".encode()
    queue = iter(messages)

    async def work():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"EHLO client\r\n")
        assert b"PIPELINING" in await reader.readuntil(b"\n250 HELP\r\n")
        for data in queue:
            writer.write(envelope)
            codes = [(await reader.readline())[:3] for _ in range(3)]
            writer.write(data)
            assert [*codes, (await reader.readline())[:3]] == [b"250", b"250", b"354", b"250"]
        writer.close()

    async def main():
        await asyncio.gather(*(work() for _ in range(connections)))

    uvloop.run(main())


class Device:
    """Notes when each page came, and the first for each message."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.pages, self.first = [], {}
        self._loop = uvloop.new_event_loop()

    def __enter__(self):
        self._loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", self.port, backlog=4096)
        )
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _serve(self, reader, writer):
        try:
            while True:
                _, body = await _read(reader)
                self.pages.append(now := time.perf_counter())
                self.first.setdefault(body.split(b'"', 4)[3].decode(), now)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        except (EOFError, ConnectionError):
            writer.close()

    def await_pages(self, count):
        until(lambda: len(self.pages) >= count, 600, f"{count} pages")
        return self.pages[count - 1]
