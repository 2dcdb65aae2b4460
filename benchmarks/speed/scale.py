"""Many users, many accounts, and one user who misbehaves."""

import threading
import time
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

from benchmarks.speed.bench import peak_mb, say, spread
from benchmarks.speed.throughput import AT_ONCE, baseline_rate, beside, rest_rate, settled
from tests.support.corpus import real_mail
from tests.support.devices import Receiver
from tests.support.load import invented, submit_all
from tests.support.servers import Dovecot
from tests.support.waiting import until

USERS = 10_000


def users(bench):
    """10,000 users in turn, each with three received messages, one sent, and so three labels."""
    received = real_mail("btrfs-a", ["inbox"]) + real_mail("openbmc-a", ["inbox"])
    sent = real_mail("man-a", ["sent"])
    mail = [received[(n + turn) % len(received)] for turn in range(3) for n in range(USERS)]
    mail += [sent[n % len(sent)] for n in range(USERS)]
    last = [received[(n + 3) % len(received)] for n in range(USERS)]
    theirs = baseline_rate(last)
    for is_distributed in (False, True):
        with bench.installation(is_distributed) as valet:
            crowd = bench.users(valet, USERS, **AT_ONCE)
            valet.start()
            with bench.cpu_by_service(valet, len(mail + last)) if is_distributed else nullcontext():
                ours = rest_rate(valet, crowd, mail + last, connections=64)
            labels = valet.metric("emailvalet_labels_total")
            peaks = "/".join(str(peak_mb(process.popen.pid)) for process in valet.processes)
        backend = "Kafka" if is_distributed else "embedded"
        say(f"{backend}, {labels:,.0f} labels", f"{beside(ours, theirs)}, {peaks} MB")


def fairness(bench):
    """Twenty users' pages, while one user floods and another's device never answers."""
    flood, quiet = real_mail("btrfs-a") + real_mail("openbmc-a"), real_mail("man-a", ["inbox"])
    for is_distributed in (False, True):
        limit = {"rate_limit": 50} if is_distributed else {}  # as in compose.yaml
        with bench.installation(is_distributed, **limit) as valet, Receiver() as dead:
            dead.delay = 60
            flooder, *others = bench.users(valet.start(), 21)
            submit_all(valet.add_user("--webhook", dead.url), quiet[:200])
            flooding = threading.Thread(
                target=submit_all, args=(flooder, flood[: 1500 if limit else None], 64)
            )
            flooding.start()
            time.sleep(1)
            delays = []
            for number, (_, raw) in enumerate(quiet):
                if not flooding.is_alive():
                    break
                start = time.perf_counter()
                id = others[number % len(others)].submit(raw)
                delays.append(until(lambda id=id: bench.device.first.get(id), 120) - start)
            flooding.join()
        say(f"{'Kafka' if is_distributed else 'embedded'}, {len(delays)} pages", spread(delays))


def imap(bench):
    """Against Dovecot, which itself waits half a second before it announces new mail."""
    dovecot = bench.enter_context(Dovecot())
    with bench.installation() as valet:
        valet.env["SSL_CERT_FILE"] = str(dovecot.ca_file)
        first, *others = bench.users(valet.start(), 100)

        def connect(user):
            place = ("--host", "localhost", "--port", dovecot.port, "--username", user.name)
            valet.command("account", "add", user.name, *place, input=dovecot.password)

        with dovecot.client(first.name) as client:
            long_ago = datetime.now(UTC) - timedelta(days=60)
            for number, (_, raw) in enumerate(real_mail("btrfs-a", ["inbox"])[:5000]):
                client.append("INBOX", raw, msg_time=long_ago + timedelta(minutes=15 * number))
            connect(first)
            start = time.perf_counter()
            until(lambda: valet.metric("emailvalet_events_handled_total"))
            taken = settled(valet) - start
            decided = valet.metric("emailvalet_decisions_total")
            say(
                f"history of {decided:,.0f} messages",
                f"{taken:.1f} s, {decided / taken:,.0f} a second",
            )

            for user in others:
                connect(user)
            until(lambda: valet.metric("emailvalet_imap_accounts", health="working") == 100)
            time.sleep(3)
            delays = []
            for number in range(30):
                start = time.perf_counter()
                client.append("INBOX", invented(number))
                delays.append(bench.device.await_pages(number + 1) - start)
                time.sleep(0.3)
        say("from APPEND to the webhook", spread(delays))
        say("100 accounts", f"{peak_mb(valet.processes[0].popen.pid)} MB")


ROWS = (users, fairness, imap)
