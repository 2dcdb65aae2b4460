"""The far ends: a webhook receiver, which also stands in for Twilio, and a real SMTP server."""

import json
import threading
import time
from contextlib import suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller

from tests.support.waiting import free_port, until


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    at: float


class Receiver:
    """Records every POST, and answers with `status`, `headers` and `body` after `delay` seconds."""

    def __init__(self):
        self.requests = []
        self.accepted = []
        self.status, self.headers, self.body, self.delay = 200, {}, b"", 0
        self.closed = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                request = Request(self.path, dict(self.headers), body, time.time())
                status, answer = receiver.status, receiver.body
                receiver.requests.append(request)
                if status < 300:
                    receiver.accepted.append(request)
                receiver.closed.wait(receiver.delay)
                self.send_response(status)
                for name, value in {"Content-Length": len(answer), **receiver.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer)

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

    def pages(self, count=0):
        until(lambda: len(self.accepted) >= count or not count, what=f"{count} pages")
        return [json.loads(request.body) for request in self.accepted]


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
