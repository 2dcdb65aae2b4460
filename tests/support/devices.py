"""The far ends: a webhook receiver, a real SMTP server, and stand-ins for ntfy and Twilio."""

import json
import secrets
import threading
import time
from contextlib import suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from aiosmtpd.controller import Controller

from tests.support.waiting import free_port, until


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    at: float


class Receiver:
    """Records every POST, and answers with `status` and `headers` after `delay` seconds."""

    def __init__(self):
        self.requests = []
        self.accepted = []
        self.status, self.headers, self.delay = 200, {}, 0
        self.closed = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                request = Request(self.path, dict(self.headers), body, time.time())
                status = receiver.status
                receiver.take(request, status)
                receiver.closed.wait(receiver.delay)
                self.send_response(status)
                for name, value in {"Content-Length": "0", **receiver.headers}.items():
                    self.send_header(name, value)
                self.end_headers()

            def do_GET(self):
                receiver.stream(self)

            def handle(self):
                with suppress(ConnectionError):
                    super().handle()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def take(self, request, status):
        self.requests.append(request)
        if status < 300:
            self.accepted.append(request)

    def pages(self, count=0):
        until(lambda: len(self.accepted) >= count or not count, what=f"{count} pages")
        return [json.loads(request.body) for request in self.accepted]


class Ntfy(Receiver):
    """Publishing and the JSON stream, as ntfy's documentation has them."""

    def __init__(self):
        super().__init__()
        self.messages = []

    def take(self, request, status):
        super().take(request, status)
        if request.path == "/":
            message = json.loads(request.body)
            assert len(message.get("actions", [])) <= 3
        else:
            message = {"topic": request.path[1:], "message": request.body.decode()}
        if status < 300:
            stamp = {"id": secrets.token_hex(5), "time": int(time.time()), "event": "message"}
            self.messages.append(message | stamp)

    def on(self, url, count):
        def posted():
            found = [one for one in self.messages if url.endswith("/" + one["topic"])]
            return len(found) >= count and found

        return until(posted, what=f"{count} notifications")

    def stream(self, handler):
        url = urlsplit(handler.path)
        topics = url.path.removesuffix("/json")[1:].split(",")
        since = int(parse_qs(url.query)["since"][0])
        handler.send_response(200)
        handler.send_header("Connection", "close")
        handler.end_headers()
        opened = {"id": "open", "time": int(time.time()), "event": "open", "topic": topics[0]}
        handler.wfile.write(json.dumps(opened).encode() + b"\n")
        done = 0
        while not self.closed.wait(0.01):
            for message in self.messages[done:]:
                done += 1
                if message["topic"] in topics and message["time"] >= since:
                    handler.wfile.write(json.dumps(message).encode() + b"\n")


class Relay:
    """A real SMTP server that keeps what it is given. Some recipients make it misbehave."""

    def __init__(self):
        self.envelopes = []
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=30)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith(("nobody@", "busy@")):
            return "550 No such user" if address.startswith("nobody@") else "451 Busy"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "what?" if envelope.rcpt_tos[0].startswith("garbled@") else "250 OK"

    def sent_by(self, address):
        mine = (one for one in self.envelopes if one.mail_from == address)
        return [message_from_bytes(one.content, policy=policy.default) for one in mine]
