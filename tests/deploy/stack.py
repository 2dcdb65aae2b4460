"""compose.yaml without containers: its commands, variables and files, with addresses replaced."""

import itertools
import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack

import psycopg

from tests.deploy.compose import DEPLOY, containers, program
from tests.deploy.names import NameServer
from tests.support.installation import COMMAND, SERVICES, Installation, Process
from tests.support.servers import Kafka, PostgreSQL, Server
from tests.support.waiting import require


def replaced(text, places):
    for old, new in places.items():
        text = text.replace(old, str(new))
    return text


def is_healthy(container, places):
    _, *command = (replaced(word, places) for word in container["healthcheck"]["test"])
    command[0] = sys.executable if command[0] == "python" else program(command[0], command[0])
    return subprocess.run(command, env={}, capture_output=True).returncode == 0


class Broker(Kafka):
    def __init__(self, container):
        self.container = container
        super().__init__()

    def properties(self, extra):
        """The image turns KAFKA_NODE_ID into node.id, and so on."""
        lines = (
            f"{name.removeprefix('KAFKA_').lower().replace('_', '.')}={value}\n"
            for name, value in self.container["environment"].items()
            if name.startswith("KAFKA_")
        )
        places = {
            "0.0.0.0:9092": self.address,
            "kafka:9092": self.address,
            "127.0.0.1:9093": self.controller,
            self.container["volumes"][0]["target"]: self.folder / "data",
        }
        return replaced("".join(lines), places)


class Database(PostgreSQL):
    def __init__(self, container):
        super().__init__()
        self.command += container["command"][1:]
        self._variables = container["environment"]
        rules = self.folder / "data/pg_hba.conf"
        rules.write_text("host all valet all trust\nhost all all all scram-sha-256\n")

    def start(self):
        super().start()
        with psycopg.connect(self.url(), autocommit=True) as connection:
            for statement in (
                "CREATE USER {POSTGRES_USER} PASSWORD '{POSTGRES_PASSWORD}'",
                "CREATE DATABASE {POSTGRES_DB} OWNER {POSTGRES_USER}",
            ):
                connection.execute(statement.format_map(self._variables))


class Replica(Process):
    """It has a loopback address of its own, and so can keep its port, as in a container."""

    def __init__(self, stack, service):
        super().__init__(stack, service)
        self.host = stack.new_address()
        self.url = f"http://{self.host}:8000"
        self.command = [*COMMAND, *stack.containers[service]["command"]]
        self._env = stack.variables(service, self.host)

    def start(self):
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(self.command, env=self._env, stdout=log, stderr=log)
        return self


class FrontDoor(Server):
    def __init__(self, name_server):
        nginx = program("nginx", "install nginx: apt install nginx-light")
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        places = {
            "/tmp/": f"{self.folder}/",
            "listen 8080": f"listen 127.0.0.1:{self.port}",
            "127.0.0.11:53": "{}:{}".format(*name_server.server_address),
        }
        settings = self.folder / "nginx.conf"
        settings.write_text(replaced((DEPLOY / "nginx.conf").read_text(), places))
        self.log = self.folder / "log"
        self.log.touch()
        if os.geteuid() == 0:
            self.user = "nobody"
            shutil.chown(self.folder, self.user)
            shutil.chown(self.log, self.user)
        self.command = [nginx, "-e", "stderr", "-c", settings, "-g", "daemon off;"]

    def requests(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]


class Prometheus(Server):
    """It asks only the servers of /etc/resolv.conf, so it gets a private mount of that file."""

    def __init__(self, stack):
        prometheus = program("prometheus", "install Prometheus: apt install prometheus")
        mounts = subprocess.run([program("unshare", "use Linux"), "--mount", "true"])
        require(mounts.returncode == 0, "run as root, for DNS on port 53 and a mount namespace")
        super().__init__()
        dns = stack.new_address()
        stack.servers.enter_context(NameServer((dns, 53), stack.addresses_of))
        (self.folder / "resolv.conf").write_text(f"nameserver {dns}\noptions ndots:0\n")
        self.url = f"http://127.0.0.1:{self.port}"
        places = {
            "=/prometheus": f"={self.folder}/data",
            "=/etc/prometheus": f"={DEPLOY}/prometheus",
            "0.0.0.0:9090": f"127.0.0.1:{self.port}",
        }
        options = [replaced(word, places) for word in stack.containers["prometheus"]["command"]]
        script = 'mount --bind resolv.conf /etc/resolv.conf && exec "$@"'
        self.command = ["unshare", "--mount", "sh", "-c", script, "sh", prometheus, *options]
        self._http = stack.http

    def is_up(self):
        return super().is_up() and self._http.get(f"{self.url}/-/ready").is_success

    def query(self, expression):
        """The labels and the value of each series."""
        answer = self._http.get(f"{self.url}/api/v1/query", params={"query": expression}).json()
        assert answer["status"] == "success", answer
        return [(one["metric"], float(one["value"][1])) for one in answer["data"]["result"]]


class Stack(Installation):
    """Every request goes through the front door."""

    def __init__(self, folder, **variables):
        self.containers = containers(folder, **variables)
        super().__init__(folder)
        self.is_distributed, self.processes = True, []
        self.servers = ExitStack()
        self._network = f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}"
        self._hosts = itertools.count(1)

    def __exit__(self, *_):
        super().__exit__()
        self.servers.close()

    def up(self, **scale):
        run = self.servers.enter_context
        self.front_door = run(FrontDoor(run(NameServer(("127.0.0.1", 0), self.addresses_of))))
        self.kafka = run(Broker(self.containers["kafka"]))
        self.postgres = run(Database(self.containers["postgres"]))
        self.env = self.variables("ingest", self.new_address())  # as `docker compose run ingest`
        for service in SERVICES:
            for _ in range(scale.get(service, 1)):
                self.replicate(service)
        return self.start()

    def replicate(self, service):
        self.processes.append(Replica(self, service))
        return self.processes[-1]

    def new_address(self):
        return f"{self._network}.{next(self._hosts)}"

    def addresses_of(self, service):
        return [one.host for one in self.processes if one.only == service]

    def variables(self, service, host):
        places = {
            "0.0.0.0": host,
            "kafka:9092": self.kafka.address,
            "postgres:5432": f"127.0.0.1:{self.postgres.port}",
        }
        given = self.containers[service]["environment"]
        variables = {name: replaced(value, places) for name, value in given.items() if value}
        return variables | {"HOME": str(self.folder / "home")}

    def url(self, path):
        return self.front_door.url + path
