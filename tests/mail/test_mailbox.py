import gzip
import os
import random
import threading
import time
from email.utils import formatdate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emailvalet.failure import Failure
from emailvalet.mail import mailbox
from emailvalet.mail.mailbox import History, Mailbox

TIMES = [1_700_000_000 + 7200 * n for n in range(6)]


def raw(at, sender="ana@example.org", more="", body="Hello\nFrom here on\n>From quoted\n"):
    return (
        f"{more}Received: from a.example.org (a; b)\n\tby b.example.org;\n\t{formatdate(at)}\n"
        f"Received: by a.example.org; {formatdate(at - 50)}\nDate: {formatdate(at - 60)}\n"
        f"From: {sender}\nSubject: at {at}\nMessage-ID: <{at}@example.org>\n\n{body}"
    ).encode()


def stamp(at, form="%a %b %e %H:%M:%S %Y"):
    return time.strftime(form, time.gmtime(at))


def entry(message, line):
    escaped = message.replace(b"\n>From ", b"\n>>From ").replace(b"\nFrom ", b"\n>From ")
    return f"From {line}\n".encode() + escaped + b"\n"


def mbox(line=lambda at: f"MAILER-DAEMON {stamp(at)}"):
    return b"".join(entry(raw(at), line(at)) for at in random.Random(1).sample(TIMES, 6))


def read(path):
    with Mailbox(path) as box:
        return [(at, message.subject, message.body) for at, _, message in box], box.bad


EXPECTED = [(at, f"at {at}", "Hello\nFrom here on\n\n>From quoted") for at in TIMES], []
SAVED = {
    "plain": mbox(),
    "gzip": gzip.compress(mbox()),
    "crlf": mbox().replace(b"\n", b"\r\n"),
    "byte-order mark and blank lines": b"\xef\xbb\xbf\n\n" + mbox(),
    "files with byte-order marks, joined": mbox().replace(b"From MAIL", b"\xef\xbb\xbfFrom MAIL"),
    "no last line end": mbox().rstrip(),
    "unescaped": mbox().replace(b">From here", b"From here"),
    "takeout": mbox(lambda at: f"17@xxx {stamp(at + 3600, '%a %b %d %H:%M:%S +0100 %Y')}"),
    "thunderbird": mbox(lambda at: f"- {stamp(2 * TIMES[-1] - at)}"),
    "new thunderbird": mbox(lambda at: ""),
    "public-inbox": mbox(lambda at: f"mboxrd@z {stamp(0)}"),
    "stamped at export": mbox(lambda at: f"MAILER-DAEMON {stamp(1_800_000_000)}"),
}


@pytest.mark.parametrize("form", SAVED)
def test_an_mbox_comes_in_arrival_order_however_it_was_saved(tmp_path, form):
    (tmp_path / "box").write_bytes(SAVED[form])
    assert read(tmp_path / "box") == EXPECTED


@pytest.mark.parametrize("name", ["cur/{}:2,S", "new/{}", "{}.eml", "2023/{}.EML"])
def test_a_folder_comes_in_arrival_order_whatever_its_files_are_called(tmp_path, name):
    for number, at in enumerate(reversed(TIMES)):
        path = tmp_path / name.format(number)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(raw(at))
    path.with_name("._copy.eml").write_bytes(b"\0\5\26\7")
    assert read(tmp_path) == EXPECTED


def test_a_pipe_can_be_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[mbox()], daemon=True).start()
    assert read(pipe) == EXPECTED


@pytest.mark.parametrize("block", [1, 7, 100, 333])
def test_the_size_of_a_read_changes_nothing(tmp_path, monkeypatch, block):
    monkeypatch.setattr(mailbox, "_BLOCK", block)
    (tmp_path / "box").write_bytes(mbox())
    assert read(tmp_path / "box") == EXPECTED


def test_the_from_line_outranks_the_headers_and_undated_mail_keeps_its_place(tmp_path):
    dated = [entry(raw(TIMES[-1 - n]), f"a {stamp(TIMES[n])}") for n in range(2)]
    undated = entry(b"Subject: undated\nDate: 1 Jan 9999 00:00 -2300\n\nHi\n", "-")
    (tmp_path / "box").write_bytes(dated[0] + undated + dated[1])
    assert [at for at, _, _ in read(tmp_path / "box")[0]] == [TIMES[0], TIMES[0], TIMES[1]]


@pytest.mark.parametrize(
    "date",
    [
        "Tue, 14 Nov 2023\n 23:13:20 +0100",
        "Tue, 14 Nov 2023 23:13:20 +0100 (CET; Paris)",
        "Tue, 14 Nov 2023 23:13:20 +01:00",
        "2023-11-14T22:13:20Z",
    ],
)
def test_a_date_is_read_however_it_is_spelled(tmp_path, date):
    (tmp_path / "one.eml").write_text(f"Date: {date}\nSubject: Hi\n\nHello\n")
    assert read(tmp_path)[0] == [(TIMES[0], "Hi", "Hello")]


def test_mail_that_arrives_in_one_second_comes_in_the_order_written(tmp_path):
    last = TIMES[-1]
    (tmp_path / "box").write_bytes(mbox(lambda at: f"a {stamp(at if at == TIMES[0] else last)}"))
    assert [subject for _, subject, _ in read(tmp_path / "box")[0]] == [f"at {t}" for t in TIMES]


def test_a_bad_message_is_counted_and_stops_nothing(tmp_path):
    (tmp_path / "box").write_bytes(entry(b"\xff no headers\n", f"a {stamp(TIMES[2])}") + mbox())
    messages, [bad] = read(tmp_path / "box")
    assert messages == EXPECTED[0]
    assert bad.number == 1 and "not a mail message" in bad.cause


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no mailbox at"),
        (b"PK\3\4", "not an mbox file"),
        (mbox().decode().encode("utf-16"), "UTF-8"),
        (mbox().replace(b"\n", b"\r"), "line ends"),
        (gzip.compress(mbox())[:-20], "damaged or unfinished gzip"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "box").write_bytes(content)
    with pytest.raises(Failure, match=cause):
        Mailbox(tmp_path / "box")


def test_a_folder_without_messages_is_refused(tmp_path):
    (tmp_path / "Inbox.msf").touch()
    with pytest.raises(Failure, match="no Maildir"):
        Mailbox(tmp_path)


def test_history_merges_by_time_and_drops_exact_copies(tmp_path):
    for name, times in (("inbox", [*TIMES[:3], TIMES[0]]), ("sent", TIMES[1:2])):
        (tmp_path / name).write_bytes(b"".join(entry(raw(at), f"a {stamp(at)}") for at in times))
    with History(tmp_path / "inbox", tmp_path / "sent", ["zoe@example.org"]) as history:
        assert [mail.folder for mail in history] == ["inbox", "inbox", "sent", "inbox"]


def test_one_takeout_file_serves_as_both_boxes_without_its_spam_and_drafts(tmp_path):
    senders = ["ana@example.org", "ZOE@example.org", "spam@example.org", "zoe@example.org"]
    labels = ["Inbox,Unread", "Archived", "Spam", "Drafts"]
    (path := tmp_path / "all").write_bytes(
        b"".join(
            entry(raw(at, sender, f"X-GM-THRID: 1\nX-Gmail-Labels: {label}\n"), f"1 {stamp(at)}")
            for at, sender, label in zip(TIMES, senders, labels, strict=False)
        )
    )
    with History(path, path, ["zoe@example.org"]) as history:
        assert [mail.folder for mail in history] == ["inbox", "sent"]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, len(mbox())), st.binary(max_size=9)), max_size=8))
def test_a_damaged_mbox_is_refused_or_read_in_order_with_nothing_lost(tmp_path_factory, damage):
    data = bytearray(mbox())
    for place, noise in damage:
        data[place : place + 3] = noise
    (path := tmp_path_factory.mktemp("damaged") / "box").write_bytes(data)
    try:
        box = Mailbox(path)
    except Failure:
        assert not data.startswith(mbox()[:45])
        return
    with box:
        times = [at for at, _, _ in box]
        assert times == sorted(times)
        assert len(times) + len(box.bad) == len(box) >= len(TIMES) - len(damage)
