"""Load on an installation, a fault in the middle of it, and then the checker."""

import json
import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import httpx
from kafka import KafkaProducer

from tests.faults.checker import Promises, broken
from tests.support.devices import Receiver, Relay
from tests.support.installation import SERVICES, Installation
from tests.support.load import invented
from tests.support.waiting import until

USERS = 8
PER_SECOND = 200
SESSION_SECONDS = 8


class Trial:
    def __init__(self, folder, kafka=None, postgres=None, seed=0):
        self.dice = random.Random(seed)
        self.kafka, self.postgres = kafka, postgres
        self.promises = Promises()
        self.resumptions = []
        self._folder = folder
        self._sent = 0

    def __enter__(self):
        with ExitStack() as stack:
            self.device, self.relay = stack.enter_context(Receiver()), stack.enter_context(Relay())
            self.valet = Installation(self._folder, self.kafka, self.postgres)
            self.has_own_disk = not self.kafka and stack.enter_context(_disk(self.valet.data))
            stack.enter_context(self.valet).configure(smtp_relay=self.relay.url)
            if self.kafka:
                self.valet.replicate("classifier")
                self.valet.replicate("pager-gateway")
            self.valet.start()
            self.users = [self.valet.add_user("--webhook", self.device.url) for _ in range(USERS)]
            for user in self.users:
                user.set(silence_hours=720)  # so that every label is one that was given here
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def faults(self):
        """By name. Each returns when the fault is over."""
        shared = {"device down": self.take_device_down, "poison event": self.poison}
        if not self.kafka:
            disk = {"full disk": self.fill_disk} if self.has_own_disk else {}
            return {"kill": partial(self.kill, "ingest"), **shared, **disk}
        replicated = ("classifier", "pager-gateway")
        return {
            **{f"kill {service}": partial(self.kill, service) for service in SERVICES},
            **{f"pause {service}": partial(self.pause, service) for service in replicated},
            **{f"scale {service}": partial(self.scale, service) for service in replicated},
            "restart broker": partial(self.restart, self.kafka),
            "restart database": partial(self.restart, self.postgres),
            **shared,
        }

    def round(self, fault, messages):
        """Return what is still broken once things have had time to settle."""
        start = time.monotonic()
        numbers = range(self._sent, self._sent + messages)
        self._sent += messages
        with ThreadPoolExecutor(16) as clients:
            jobs = [
                clients.submit(self._client, n, start + (n - numbers[0]) / PER_SECOND)
                for n in numbers
            ]
            time.sleep(self.dice.uniform(0.1, 0.6) * messages / PER_SECOND)
            fault()
            self.valet.start()
            for job in jobs:
                job.result()
        with suppress(AssertionError):
            until(lambda: self._is_settled() and not self.check(), 120)
        return self.check()

    def check(self):
        return broken(self.promises, self.valet.query, self.device.accepted, self.relay.envelopes)

    def _is_settled(self):
        time.sleep(0.3)
        waiting = ("outbox", "answers", "pages WHERE due IS NOT NULL")
        return not any(self.valet.query(f"SELECT 1 FROM {rows} LIMIT 1") for rows in waiting)

    def _client(self, number, due):
        """Submit a message, and label or answer some, trying again as any client would."""
        time.sleep(max(0, due - time.monotonic()))
        user = self.users[number % USERS]
        raw = invented(number, user.address)
        id = _insist(lambda: user.call("POST", "/v1/messages", content=raw)).json()["id"]
        self.promises.messages.add(id)
        if number % 9 == 0:
            feedback = {"id": id, "wanted": number % 2 == 0}
            _insist(lambda: user.call("POST", "/v1/feedback", json=feedback))
            self.promises.labelled.add(id)
        elif number % 45 == 1:
            page = until(lambda: self._first_page(id), 180)
            for _ in ("once", "and as a repeated webhook"):
                _insist(lambda: user.reply(f"A {page['code']} answer {number}", f"reply{number}"))
            self.promises.labelled.add(id)
            self.promises.answers[f"answer {number}"] = id

    def _first_page(self, id):
        recent = (one for one in self.device.accepted[-3000:] if id.encode() in one.body)
        return next((json.loads(one.body) for one in recent), None)

    def _replica(self, service):
        return self.dice.choice([p for p in self.valet.processes if p.only in (None, service)])

    def kill(self, service):
        """Where there is another replica, it has to take over alone."""
        victim = self._replica(service)
        victim.kill()
        killed = time.time()
        others = [p for p in self.valet.processes if p.only == service and p is not victim]
        if others:
            probes = [user.submit(invented(time.time_ns())) for user in self.users]
            until(lambda: all(map(self._first_page, probes)), 120)
            self.resumptions.append(time.time() - killed)

    def pause(self, service):
        victim = self._replica(service).popen
        victim.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + self.dice.uniform(2, 8))
        victim.send_signal(signal.SIGCONT)

    def scale(self, service):
        """Add a replica, and remove the oldest."""
        until(self.valet.replicate(service).start().is_ready, 90)
        oldest = self.valet.process(service)
        self.valet.processes.remove(oldest)
        assert oldest.stop() == 0

    def restart(self, server):
        if server is self.kafka and self.dice.random() < 0.5:
            server.process.kill()
        server.stop()
        time.sleep(self.dice.uniform(0, 3))
        server.start()

    def take_device_down(self):
        self.device.status = 503
        time.sleep(self.dice.uniform(1, 4))
        self.device.status = 200

    def poison(self):
        buried = len(self.valet.query("SELECT 1 FROM dead_letters"))
        if self.kafka:
            with closing(KafkaProducer(bootstrap_servers=self.kafka.address)) as producer:
                topic = self.valet.env["EMAILVALET_KAFKA_PREFIX"] + "mail"
                producer.send(topic, b'{"type": "mail-arrived"}').get(30)
        else:
            self.valet.query("INSERT INTO outbox (topic, user, value) VALUES ('mail', '', x'7b')")
        until(lambda: len(self.valet.query("SELECT 1 FROM dead_letters")) > buried, 120)

    def fill_disk(self):
        filler = self.valet.data / "filler"
        refused = partial(self.valet.metric, "emailvalet_outages_total")
        before, delivered = refused(), len(self.device.accepted)
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(1 << 20))
        big = b"x " * 120_000
        for _ in range(1000):  # the files have some room inside them, so use that up
            raw = invented(time.time_ns()) + big
            response = self.users[0].call("POST", "/v1/messages", content=raw)
            if response.status_code != 202:
                break
            self.promises.messages.add(response.json()["id"])
        assert (response.status_code, response.headers["Retry-After"]) == (503, "5")
        time.sleep(2)
        assert refused() > before
        # What can't be recorded as delivered must not be sent over and over.
        sent = Counter(page.headers["webhook-id"] for page in self.device.accepted[delivered:])
        assert max(sent.values(), default=1) == 1
        filler.unlink()


def _insist(request):
    def attempt():
        with suppress(httpx.TransportError):
            response = request()
            assert response.status_code in (202, 503), response.text
            return response.is_success and response

    return until(attempt, 180, "a request to be accepted")


@contextmanager
def _disk(folder):
    """A small file system of its own, where this user may mount one."""
    folder.mkdir(parents=True)
    mounting = ["mount", "-t", "tmpfs", "-o", "size=512m", "tmpfs", folder]
    is_mounted = subprocess.run(mounting, capture_output=True).returncode == 0
    try:
        yield is_mounted
    finally:
        if is_mounted:
            subprocess.run(["umount", folder], check=True)
