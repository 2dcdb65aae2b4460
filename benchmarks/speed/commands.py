"""Whole processes, timed from outside."""

import re
import resource
import statistics
import subprocess
import time
from datetime import UTC, datetime, timedelta

import psutil

from benchmarks.speed.bench import cpu_seconds, peak_mb, say
from tests.support.corpus import corpus, owner, real_mail
from tests.support.load import invented


def seconds(action, times=1):
    def once():
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(times))


def repeated(source, target, times):
    """The mailbox again and again, each time a year later and under new Message-IDs."""

    def later(stamp, years):
        moment = datetime.strptime(stamp[1].decode(), "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC)
        return b"From MAILER-DAEMON " + (moment + timedelta(364 * years)).ctime().encode()

    mail = source.read_bytes()
    with target.open("wb") as file:
        for year in range(times):
            renamed = re.sub(
                rb"<(?=[^<>@\s]*\d[^<>@\s]*\d[^<>@\s]*\d[^<>@\s]*@)", b"<%d" % year, mail
            )
            file.write(
                re.sub(rb"(?m)^From MAILER-DAEMON (.*)", lambda m, y=year: later(m, y), renamed)
            )


def replay(bench):
    """`replay` and `import` of btrfs-a, beside bogofilter classifying and then training."""
    source, me = corpus() / "btrfs-a", owner("btrfs-a")
    valet = bench.installation()
    for times in (1, 10):
        folder = bench.folder()
        for box in ("inbox.mbox", "sent.mbox"):
            repeated(source / box, folder / box, times)
        count = times * len(real_mail("btrfs-a", ["inbox"]))
        boxes = (folder / "inbox.mbox", "--sent", folder / "sent.mbox")

        def bogofilter(*options, words, mbox=boxes[0]):
            command = ["bogofilter", "-C", "-M", "-d", words, "-I", mbox, *options]
            assert subprocess.run(command, stdout=subprocess.DEVNULL).returncode < 3

        def peer(folder=folder):
            words = bench.folder()
            bogofilter("-n", words=words, mbox=folder / "sent.mbox")
            return seconds(lambda: [bogofilter(flag, words=words) for flag in ("-T", "-s")])

        def ours(boxes=boxes):
            return seconds(lambda: valet.command("replay", *boxes, *(f"--me={one}" for one in me)))

        pairs = [(ours(), peer()) for _ in range(3 if times == 1 else 1)]
        mine, theirs = map(statistics.median, zip(*pairs, strict=True))
        figures = f"{count / mine:,.0f} a second, bogofilter {count / theirs:,.0f}"
        say(f"replay, {count:,} received", f"{figures}: {theirs / mine:.2f}x")
    [user] = bench.users(valet, addresses=me)
    boxes = (source / "inbox.mbox", "--sent", source / "sent.mbox")
    taken = seconds(lambda: valet.command("import", *boxes, "--user", user.name))
    say(f"import, {count // times:,} received", f"{count / times / taken:,.0f} a second")


def start_up(bench):
    """Commands, by the median of five, and a server with nothing to do."""
    with bench.installation() as valet:
        [user] = bench.users(valet.start())
        valet.env["EMAILVALET_TOKEN"] = user.token
        submit = ("submit", "--url", valet.url(""))
        for label, action in {
            "--help": lambda: valet.command("--help"),
            "submit": lambda: valet.command(*submit, input=invented(time.time_ns()).decode()),
            "user add": valet.add_user,
        }.items():
            say(label, f"{seconds(action, 5):.2f} s")
        pid = valet.processes[0].popen.pid
        time.sleep(2)
        before = cpu_seconds(pid)
        time.sleep(30)
        used = (cpu_seconds(pid) - before) / 30
        say(
            "idle server", f"{psutil.Process(pid).memory_info().rss >> 20} MB, {used:.2%} of a core"
        )


def extremes(bench):
    """Odd and oversized input, until its page or its refusal, with 1 GB for the server's data."""
    crowd = ", ".join(f"Person {n} <p{n}@d{n}.example>" for n in range(5000))
    essay = " ".join("".join(chr(97 + int(digit)) for digit in f"{n:05}") for n in range(2000))
    html = invented(3, Content_Type="text/html")
    cases = {
        "5,000 recipients": invented(1, crowd),
        "a To header of 200,000 quotation marks": invented(9, '\\"' * 200_000),
        "a subject of 2,000 words": invented(2, Subject=essay),
        "256 KB in one word": invented(4) + b"a" * 256_000,
        "256 KB of blank and quoted lines": invented(5) + b"\n \n>\n" * 50_000,
        "HTML nested 200,000 deep": html + b"<blockquote>" * 200_000,
        "50 MB of text": invented(6) + b"some words to read again " * 2_000_000,
        "51 MB": invented(7) + b"x" * (51 << 20),
        "7 million MIME parts": invented(8, Content_Type="multipart/mixed; boundary=x")
        + b"--x\n\na\n" * 7_000_000,
        "10,000 levels of MIME": b"From: a@b\n" + b"Content-Type: message/rfc822\n\n" * 10_000,
        "JSON with 10 million values": b'{"from": "a", "to": [' + b'"a",' * 10_000_000 + b'"a"]}',
    }
    with bench.installation() as valet:
        [user] = bench.users(valet.start())
        pid = valet.processes[0].popen.pid
        resource.prlimit(pid, resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        for label, raw in cases.items():
            start, count = time.perf_counter(), len(bench.device.pages)
            status = user.call("POST", "/v1/messages", content=raw).status_code
            end = bench.device.await_pages(count + 1) if status == 202 else time.perf_counter()
            say(label, f"{status} in {end - start:.3f} s")
        say("peak memory", f"{peak_mb(pid)} MB")


ROWS = (replay, start_up, extremes)
