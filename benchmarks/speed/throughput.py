"""Messages a second, from the first request until the last page has reached the device."""

import base64
import json
import random
import subprocess
import sys
import time

from benchmarks.speed.bench import peak_mb, say, submission
from benchmarks.speed.wire import request, send, send_by_smtp
from tests.support.corpus import owner, real_mail
from tests.support.load import invented
from tests.support.waiting import free_port, is_listening, until

MAILBOXES = ("man-a", "usrp-a", "btrfs-a", "openbmc-a")
EXPIRING = ("decisions", "messages", "texts", "pages", "handled")
AT_ONCE = {"silence_hours": 1e-9}  # so that every message is learned from, as in the baseline


def baseline_rate(mail, connections=32):
    port = free_port()
    command = ["-m", "uvicorn", "benchmarks.speed.baseline:app", "--port", str(port)]
    with subprocess.Popen([sys.executable, *command, "--log-level", "error"]) as server:
        try:
            until(lambda: is_listening(port))
            requests = [request("/v1/messages", {}, raw) for _, raw in mail]
            start = time.perf_counter()
            send(f"http://127.0.0.1:{port}", requests, connections)
            return len(mail) / (time.perf_counter() - start)
        finally:
            server.terminate()


def settled(valet):
    """When the last event had been handled and the last page delivered, to within 0.1 s."""
    done = since = None
    while True:
        now = time.perf_counter()
        counts = valet.metric("emailvalet_events_handled_total", "emailvalet_deliveries_total")
        if counts != done:
            done, since = counts, now
        elif now - since > 1:
            return since
        time.sleep(0.1)


def rate(valet, count, submit):
    start = time.perf_counter()
    submit()
    return count / (settled(valet) - start)


def rest_rate(valet, users, mail, connections=32):
    requests = [submission(users[n % len(users)], raw, box) for n, (box, raw) in enumerate(mail)]
    return rate(valet, len(mail), lambda: send(valet.url("/v1/messages"), requests, connections))


def beside(ours, theirs):
    return f"{ours:,.1f} a second, baseline {theirs:,.1f}: {ours / theirs:.2f}x"


def rest(bench):
    """REST to decision and page, embedded and durable."""
    for name in MAILBOXES:
        mail = real_mail(name)[:4400]
        theirs = baseline_rate(mail)
        for label, settings in (("replies as labels", {}), ("all mail labelled", AT_ONCE)):
            with bench.installation() as valet:
                users = bench.users(valet, addresses=owner(name), **settings)
                ours = rest_rate(valet.start(), users, mail)
                peak = peak_mb(valet.processes[0].popen.pid)
                say(f"{name}, {label}", f"{beside(ours, theirs)}, {peak} MB")


def sizes(bench):
    """The same by the size of a message."""
    dice = random.Random(0)
    prose = b"".join(raw.partition(b"\n\n")[2] for _, raw in real_mail("enron-a"))

    def text(number, size):
        start = dice.randrange(len(prose) - size)
        return invented(number) + prose[start : start + size]

    def attached(number, size):
        kind = "Content-Type: application/pdf\r\nContent-Transfer-Encoding: base64"
        file = base64.encodebytes(dice.randbytes(size * 3 // 4))
        head = invented(number, Content_Type="multipart/mixed; boundary=b")
        return (
            head + f"--b\r\n\r\nSee the file.\r\n--b\r\n{kind}\r\n\r\n".encode() + file + b"--b--"
        )

    cases = {
        "1 KB": (text, 1000, 5000, 32),
        "100 KB of text": (text, 100_000, 500, 32),
        "25 MB, attached": (attached, 25_000_000, 12, 2),
    }
    for label, (make, size, count, connections) in cases.items():
        mail = [("inbox", make(number, size)) for number in range(count)]
        with bench.installation() as valet:
            ours = rest_rate(valet.start(), bench.users(valet), mail, connections)
        say(label, beside(ours, baseline_rate(mail, connections)))


def kafka(bench):
    """REST to decision and page on Kafka and PostgreSQL, with CPU per message."""
    for name in MAILBOXES[:2]:
        mail = real_mail(name)
        with bench.installation(distributed=True) as valet:
            warm, user = bench.users(valet, 2, owner(name))
            rest_rate(valet.start(), [warm], mail[:2000])  # the broker's JIT
            with bench.cpu_by_service(valet, len(mail)):
                ours = rest_rate(valet, [user], mail, connections=64)
            sizes = "+".join(f"pg_total_relation_size('{table}')" for table in EXPIRING)
            [(size, kept)] = valet.query(f"SELECT {sizes}, count(*) FROM decisions")
        say(name, beside(ours, baseline_rate(mail)))
        say("  stored for each message, with indexes", f"{size / kept / 1000:.1f} KB")


def replicas(bench):
    """One and two classifiers draining a backlog, with the other services stopped."""
    mail, rates = real_mail("btrfs-a") + real_mail("openbmc-a"), []
    for count in (1, 2):
        with bench.installation(distributed=True, kafka_partitions=12) as valet:
            users = bench.users(valet, 60)
            valet.processes = [valet.process("ingest")]
            requests = [
                submission(users[n // 50 % 60], raw, box) for n, (box, raw) in enumerate(mail)
            ]
            send(valet.start().url("/v1/messages"), requests, 64)
            valet.processes.pop().stop()
            for _ in range(count):
                valet.replicate("classifier").start()
            decided = "SELECT stored FROM decisions ORDER BY stored"
            while valet.query("SELECT count(*) FROM decisions")[0][0] < 0.9 * len(mail):
                time.sleep(1)
            times = [stored for (stored,) in valet.query(decided)]
        first, last = int(0.35 * len(mail)), int(0.85 * len(mail))  # once both have joined
        rates.append((last - first) / (times[last] - times[first]))
        say(f"{count} replica", f"{rates[-1]:,.0f} a second: {rates[-1] / rates[0]:.2f}x")


def routes(bench):
    """The other ways in, beside the single REST route, on received mail."""
    mail = real_mail("btrfs-a", ["inbox"])[:5000]
    port = free_port()

    def by_batch(valet, user):
        headers = user.authorization | {"Content-Type": "application/json"}
        items = [{"raw": base64.b64encode(raw).decode()} for _, raw in mail]
        bodies = (json.dumps({"messages": items[n : n + 100]}) for n in range(0, len(mail), 100))
        requests = [request("/v1/messages/batch", headers, body.encode()) for body in bodies]
        return rate(valet, len(mail), lambda: send(valet.url("/v1/messages"), requests, 2))

    def by_smtp(valet, user):
        lines = (raw.replace(b"\r\n", b"\n").replace(b"\n.", b"\n..") for _, raw in mail)
        wire = [raw.replace(b"\n", b"\r\n") + b"\r\n.\r\n" for raw in lines]
        return rate(valet, len(mail), lambda: send_by_smtp(port, user.address, wire))

    ways = {"REST": lambda valet, user: rest_rate(valet, [user], mail)}
    for label, way in (ways | {"REST, batches of 100": by_batch, "SMTP": by_smtp}).items():
        with bench.installation(smtp_port=port) as valet:
            say(label, f"{way(valet.start(), *bench.users(valet)):,.0f} a second")


ROWS = (rest, sizes, kafka, replicas, routes)
