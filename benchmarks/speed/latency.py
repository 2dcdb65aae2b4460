"""How long one thing takes, on a server that is not overloaded."""

import json
import sqlite3
import time
from contextlib import closing

from benchmarks.speed.bench import peak_mb, say, spread, submission
from benchmarks.speed.wire import request, send
from emailvalet.services.pager_gateway.channels.webhook import signed_headers
from tests.support.corpus import owner, real_mail


def page_delays(bench, user, mail, per_second):
    requests = [submission(user, raw, folder) for folder, raw in mail]
    results = send(user.installation.url("/v1/messages"), requests, 16, per_second)
    time.sleep(2)
    due = {json.loads(body)["id"]: at for at, body in reversed(results)}
    received = {json.loads(results[n][1])["id"] for n, one in enumerate(mail) if one[0] == "inbox"}
    return [bench.device.first[id] - due[id] for id in received]


def latency(bench):
    """From submission to the webhook, for 3,000 real messages."""
    _latency(bench, False, (50, 100))


def kafka_latency(bench):
    """The same on Kafka and PostgreSQL."""
    _latency(bench, True, (100,))


def _latency(bench, is_distributed, rates):
    mail = real_mail("usrp-a", ["inbox"])
    for per_second in rates:
        with bench.installation(is_distributed) as valet:
            [user] = bench.users(valet.start(), addresses=owner("usrp-a"))
            page_delays(bench, user, mail[:300], per_second)
            delays = page_delays(bench, user, mail[300:3300], per_second)
            peak = max(peak_mb(process.popen.pid) for process in valet.processes)
        backend = "Kafka" if is_distributed else "embedded"
        say(f"{backend}, {per_second} a second", f"{spread(delays)}, {peak} MB")


def replies(bench):
    """From a reply to the next screen, and from a label to the stored model, embedded."""
    with bench.installation() as valet:
        [user] = bench.users(valet.start(), addresses=owner("man-a"))
        mail = real_mail("man-a", ["inbox"])[:1000]
        results = send(valet.url(""), [submission(user, raw) for _, raw in mail])
        ids = list({json.loads(body)["id"] for _, body in results})
        bench.device.await_pages(len(ids))

        requests = []
        for code in range(1, len(ids) + 1):
            body = json.dumps({"text": f"M {code}"}).encode()
            headers = signed_headers(user.secret, str(code), body)
            requests.append(request(f"/v1/devices/{user.device}/replies", headers, body))
        results = send(valet.url(""), requests, 1, per_second=40)
        bench.device.await_pages(2 * len(ids))
        screens = zip(bench.device.pages[len(ids) :], results, strict=True)
        say("reply to next screen", spread([came - due for came, (due, _) in screens]))

        delays = []
        with closing(sqlite3.connect(valet.data / "emailvalet.db")) as file:
            for id in ids:
                start = time.perf_counter()
                user.call("POST", "/v1/feedback", json={"id": id, "wanted": False})
                learned = "SELECT 1 FROM decisions WHERE id = ? AND sign = 'minus'"
                while not file.execute(learned, [id]).fetchall():
                    time.sleep(0.0003)
                delays.append(time.perf_counter() - start)
                time.sleep(0.01)
        say("label to updated model", spread(delays))


ROWS = (latency, kafka_latency, replies)
