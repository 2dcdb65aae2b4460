"""What the rows share: installations, users in bulk, and a way to say what was measured."""

import statistics
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

import psutil

from benchmarks.speed.wire import Device, request
from emailvalet.runtime import accounts, devices
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Store
from emailvalet.schemas.devices import NewDevice
from emailvalet.schemas.profile import Profile
from tests.support.installation import Installation, User
from tests.support.servers import Kafka, PostgreSQL

KEY = "a key for benchmarks, and for nothing else"


class Bench(ExitStack):
    def folder(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory()))

    @cached_property
    def servers(self):
        return self.enter_context(Kafka()), self.enter_context(PostgreSQL())

    @cached_property
    def device(self):
        return self.enter_context(Device())

    def installation(self, distributed=False, **settings):
        servers = self.servers if distributed else ()
        return Installation(self.folder(), *servers, secret_key=KEY, **settings)

    @contextmanager
    def cpu_by_service(self, valet, messages):
        """Say what each process of a distributed installation spent on a message of the block."""
        pids = {one.only: one.popen.pid for one in valet.processes}
        pids |= {type(one).__name__: one.process.pid for one in self.servers}
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        yield
        say("CPU for each message of the next line", "")
        for name, pid in pids.items():
            say(f"  {name}", f"{(cpu_seconds(pid) - before[name]) / messages * 1e6:.0f} µs")

    def users(self, valet, count=1, addresses=None, **settings):
        """Each with a webhook. They are added directly, since a command each would take hours."""
        database = valet.env.get("EMAILVALET_DATABASE")
        hook = NewDevice(kind="webhook", target=self.device.url)
        found = []
        with (
            closing(Store(Settings(data=valet.data, database=database, secret_key=KEY))) as store,
            store.transaction() as tx,
        ):
            for _ in range(count):
                name = f"user{time.time_ns()}"
                profile = Profile(addresses=addresses or [f"{name}@example.org"], **settings)
                account, token = accounts.add(tx, name, profile)
                device = devices.add(tx, account.id, hook, trusted=True)
                added = {"user": name, "token": token, "device": device.id}
                added["device_secret"] = device.secrets(tx.vault).secret
                found.append(User(valet, added, profile.addresses[0]))
        return found


def submission(user, raw, folder="inbox"):
    headers = user.authorization | {"Content-Type": "message/rfc822"}
    return request(f"/v1/messages?folder={folder}", headers, raw)


def say(what, figure):
    print(f"  {what:<58} {figure}", flush=True)


def cpu_seconds(pid):
    """With its children, as PostgreSQL works in those."""
    process = psutil.Process(pid)
    return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))


def peak_mb(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) // 1024


def spread(seconds):
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return (
        f"p50 {cuts[49] * 1e3:.1f} ms, p99 {cuts[98] * 1e3:.1f} ms, max {max(seconds) * 1e3:.0f} ms"
    )
