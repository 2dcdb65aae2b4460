"""EmailValet as an operator runs it: real processes, started by the real command."""

import json
import os
import secrets
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import httpx
import psycopg
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from tests.support.waiting import free_port, until

SERVICES = ("ingest", "classifier", "pager-gateway", "feedback")
ROUTES = {
    "/v1/messages": "ingest",
    "/v1/mail-accounts": "ingest",
    "/v1/decisions": "classifier",
    "/v1/filters": "classifier",
    "/v1/feedback": "feedback",
}
COMMAND = [sys.executable, "-m", "emailvalet"]


class Process:
    def __init__(self, installation, only):
        self.only = only
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.log = installation.folder / f"{only or 'all'}-{port}.log"
        self.command = [*COMMAND, "serve", "--port", str(port), *(["--only", only] if only else [])]
        self._installation = installation
        self.popen = None

    def start(self, **options):
        env = self._installation.env
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(self.command, env=env, stdout=log, stderr=log, **options)
        return self

    def is_ready(self):
        assert self.popen.poll() is None, self.log.read_text()[-3000:]
        try:
            return self._installation.http.get(f"{self.url}/readyz").is_success
        except httpx.TransportError:
            return False

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(30)

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Installation:
    """Embedded, or with `kafka` and `postgres` given, one process for each service."""

    def __init__(self, folder, kafka=None, postgres=None, **settings):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.http = httpx.Client(timeout=60, trust_env=False)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("EMAILVALET_")}
        self.env["XDG_DATA_HOME"] = str(folder)
        self.data = folder / "emailvalet"
        self.is_distributed = kafka is not None
        if kafka:
            self.configure(
                kafka=kafka.address,
                database=postgres.new_database(),
                kafka_prefix=f"{secrets.token_hex(3)}.",
                kafka_partitions=4,
            )
        self.configure(**settings)
        self.processes = [Process(self, only) for only in (SERVICES if kafka else [None])]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            if process.popen:
                process.kill()
        self.http.close()

    def configure(self, **settings):
        self.env |= {f"EMAILVALET_{name.upper()}": str(value) for name, value in settings.items()}

    def start(self):
        for process in self.processes:
            if not process.popen or process.popen.poll() is not None:
                process.start()
        for process in self.processes:
            until(process.is_ready, 90, f"{process.only or 'the server'} to be ready")
        return self

    def replicate(self, service):
        self.processes.append(Process(self, service))
        return self.processes[-1]

    def process(self, service):
        return next(one for one in self.processes if one.only in (None, service))

    def url(self, path):
        owners = (service for prefix, service in ROUTES.items() if path.startswith(prefix))
        return self.process(next(owners, "pager-gateway")).url + path

    def run(self, *arguments, **options):
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, **options)

    def command(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    def add_user(self, *options, address=None):
        name = f"user{secrets.token_hex(3)}"
        address = address or f"{name}@example.org"
        added = self.command("user", "add", name, "--address", address, "--json", *options)
        return User(self, added, address)

    def query(self, statement):
        if self.is_distributed:
            with psycopg.connect(self.env["EMAILVALET_DATABASE"]) as connection:
                cursor = connection.execute(statement)
                return cursor.fetchall() if cursor.description else []
        with closing(sqlite3.connect(self.data / "emailvalet.db", timeout=30)) as file, file:
            return file.execute(statement).fetchall()

    def metric(self, *names, **labels):
        """The sum over all processes."""
        texts = (self.http.get(f"{process.url}/metrics").text for process in self.processes)
        return sum(
            sample.value
            for text in texts
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name in names and labels.items() <= sample.labels.items()
        )

    def logs(self):
        return "".join(process.log.read_text() for process in self.processes)


class User:
    def __init__(self, installation, added, address):
        self.installation = installation
        self.address = address
        self.name, self.token = added["user"], added["token"]
        self.device, self.secret = added["device"], added["device_secret"]
        self.authorization = {"Authorization": f"Bearer {self.token}"}

    def call(self, method, path, headers=(), **options):
        url, headers = self.installation.url(path), self.authorization | dict(headers)
        return self.installation.http.request(method, url, headers=headers, **options)

    def get(self, path):
        return self.call("GET", path).raise_for_status().json()

    def set(self, **changes):
        return self.call("PATCH", "/v1/settings", json=changes).raise_for_status().json()

    def submit(self, raw=None, folder="inbox", **fields):
        """Invented mail, as JSON unless it is given raw."""
        message = {"from": fields.pop("sender", "Ana Ruiz <ana@example.net>"), "to": [self.address]}
        message |= {"subject": "Lunch", "message_id": f"<{secrets.token_hex()}@example.net>"}
        body = {"content": raw} if raw else {"json": message | fields}
        headers = {"Content-Type": "message/rfc822"} if raw else {}
        response = self.call("POST", f"/v1/messages?folder={folder}", headers, **body)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def decision(self, message):
        def fetch():
            response = self.call("GET", f"/v1/decisions/{message}")
            return response.is_success and response.json()

        return until(fetch, what="a decision")

    def pages(self):
        return self.get("/v1/pages?limit=1000")["pages"]

    def page(self, message):
        """The first about a message."""
        return until(lambda: [p for p in self.pages() if p["message"] == message], what="a page")[
            -1
        ]

    def mail(self, message):
        def fetch():
            return [one for one in self.get("/v1/mail?limit=1000")["mail"] if one["id"] == message]

        return until(fetch, what="the gateway to have the message")[0]

    def reply(self, text, request_id=None, secret=None):
        body, now = json.dumps({"text": text}), datetime.now(UTC)
        request_id = request_id or secrets.token_hex(8)
        headers = {
            "webhook-id": request_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret or self.secret).sign(request_id, now, body),
        }
        url = self.installation.url(f"/v1/devices/{self.device}/replies")
        return self.installation.http.post(url, content=body, headers=headers)

    def say(self, text, **options):
        """Type on the device, and return the text of the page that comes back."""
        last = max((page["seq"] for page in self.pages()), default=0)
        assert self.reply(text, **options).status_code == 202
        answers = until(lambda: [p for p in self.pages() if p["seq"] > last], what="an answer")
        return answers[-1]["text"]
