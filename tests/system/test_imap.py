"""Against real Dovecot."""

import secrets
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from emailvalet.services.ingest import imap
from tests.support.installation import Installation
from tests.support.load import invented
from tests.support.waiting import free_port, until

LAST_WEEK = datetime.now(UTC) - timedelta(days=7)


@pytest.fixture(scope="module")
def server(dovecot, tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("imap")) as own:
        own.env["SSL_CERT_FILE"] = str(dovecot.ca_file)
        yield own.start()


def connect(user, dovecot, *options, password=None):
    place = ("--host", "localhost", "--port", dovecot.port, "--username", user.name)
    secret = password or dovecot.password
    return user.installation.run("account", "add", user.name, *place, *options, input=secret)


def subjects(user):
    return sorted(page["text"].split("\n")[1] for page in user.pages() if page["code"])


def deliver(dovecot, user, number, **headers):
    """Put new mail in the inbox, and wait for its page."""
    with dovecot.client(user.name) as client:
        client.append("INBOX", invented(number, user.address, Subject=f"new {number}", **headers))
    until(lambda: f"new {number}" in subjects(user))


def signs(user):
    theirs = f"""d."user" = u.id AND u.name = '{user.name}' AND sign IS NOT NULL"""
    found = user.installation.query(f"SELECT sign FROM decisions d, users u WHERE {theirs}")
    return sorted(sign for (sign,) in found if sign != "silence")


def test_history_teaches_without_paging_and_nothing_is_changed(server, dovecot):
    user = server.add_user()
    with dovecot.client(user.name) as client:
        client.append("INBOX", invented(1), msg_time=LAST_WEEK)
        client.append("INBOX", invented(2), ["\\Flagged"], LAST_WEEK)
        client.append("INBOX", invented(3))
        answer = invented(4, From=user.address, In_Reply_To="<1@example.net>")
        client.append("Gesendet", answer, msg_time=LAST_WEEK + timedelta(hours=1))
        assert connect(user, dovecot).returncode == 0
        until(lambda: signs(user) == ["plus", "replied"])
        deliver(dovecot, user, 5)
        assert subjects(user) == ["new 5"]

        client.select_folder("INBOX")
        flags = client.get_flags(client.search())
        assert len(flags) == 4 and not any(b"\\Seen" in marks for marks in flags.values())
        client.add_flags([4], ["\\Answered"])
        until(lambda: signs(user) == ["plus", "replied", "replied"])
    stored = b"".join(file.read_bytes() for file in server.data.iterdir())
    assert dovecot.password.encode() not in stored + server.logs().encode()


@pytest.mark.parametrize("change", ["flag", "mail", "mail told early"])
def test_a_change_during_a_scan_ends_the_next_wait(dovecot, monkeypatch, change):
    monkeypatch.setattr(imap, "_tls", lambda: ssl.create_default_context(cafile=dovecot.ca_file))
    name = secrets.token_hex(6)
    login = imap.Login(
        host="localhost", port=dovecot.port, username=name, password=dovecot.password
    )
    with (
        dovecot.client(name) as client,
        ThreadPoolExecutor(1) as thread,
        closing(imap.Connection(login, trusted=True)) as connection,
    ):
        client.append("INBOX", invented(1))
        client.select_folder("INBOX")
        connection.open("INBOX")
        if change == "flag":
            client.add_flags([1], ["\\Answered"])
        else:
            client.append("INBOX", invented(2))
        if change == "mail told early":
            connection.flags([1])
        thread.submit(connection.wait, 3600).result(timeout=30)


def test_mail_read_elsewhere_is_not_paged_late(server, dovecot):
    user = server.add_user()
    connect(user, dovecot)
    user.say("SNOOZE 1h")
    with dovecot.client(user.name) as client:
        for number, flags in ((1, []), (2, ["\\Seen"]), (3, ["\\Flagged"])):
            client.append("INBOX", invented(number, Subject=f"new {number}"), flags)
        until(lambda: len(user.get("/v1/mail")["mail"]) == 2)
        client.select_folder("INBOX")
        client.add_flags([1], ["\\Seen"])
    until(lambda: user.say("L").startswith("1 waiting"))
    user.say("SNOOZE OFF")
    assert until(lambda: subjects(user)) == ["new 3"]


def test_old_unread_mail_outlives_a_failed_delivery(server, dovecot, receiver):
    user = server.add_user("--webhook", receiver.url)
    connect(user, dovecot)
    receiver.status = 503
    server.process("ingest").kill()
    server.query("UPDATE mail_accounts SET checked = checked - 8 * 86400")  # it was off for a week
    with dovecot.client(user.name) as client:
        client.append("INBOX", invented(1), msg_time=LAST_WEEK)
    server.start()
    until(lambda: len(receiver.requests) > 1)
    receiver.status = 200
    receiver.pages(1)


def test_a_message_that_the_server_cannot_read_holds_up_no_other(server, dovecot):
    user = server.add_user()
    connect(user, dovecot)
    server.process("ingest").kill()
    with dovecot.client(user.name) as client:
        for number in (1, 2, 3):
            client.append("INBOX", invented(number, Subject=f"new {number}"))
        client.select_folder("INBOX")
        client.fetch([1, 2, 3], ["RFC822.SIZE", "INTERNALDATE"])
    files = dovecot.maildir(user.name).glob("[cn][ue][rw]/*")
    next(file for file in files if b"new 2" in file.read_bytes()).chmod(0)
    server.start()
    assert until(lambda: subjects(user)[2:] and subjects(user)) == [
        "(no subject)",
        "new 1",
        "new 3",
    ]


def test_nothing_is_missed_or_paged_twice_across_restarts_and_renumbering(server, dovecot):
    user = server.add_user()
    with dovecot.client(user.name) as client:
        client.append("INBOX", invented(0), msg_time=LAST_WEEK)
    connect(user, dovecot)
    deliver(dovecot, user, 1)

    def drop_in(number):
        mail = invented(number, Subject=f"new {number}")
        (dovecot.maildir(user.name) / "new" / secrets.token_hex()).write_bytes(mail)

    dovecot.stop()
    drop_in(2)
    dovecot.start()
    until(lambda: "new 2" in subjects(user))

    server.process("ingest").kill()
    drop_in(3)
    server.start()
    until(lambda: "new 3" in subjects(user))

    with dovecot.client(user.name) as client:
        before = client.select_folder("INBOX")[b"UIDVALIDITY"]
    dovecot.stop()
    for index in dovecot.maildir(user.name).glob("dovecot*"):
        index.unlink()
    drop_in(4)
    dovecot.start()
    with dovecot.client(user.name) as client:
        assert client.select_folder("INBOX")[b"UIDVALIDITY"] != before
    deliver(dovecot, user, 5)
    assert subjects(user) == [f"new {number}" for number in range(1, 6)]


def test_a_message_that_cannot_be_read_is_paged_by_its_headers(server, dovecot):
    user = server.add_user()
    connect(user, dovecot)
    with dovecot.client(user.name) as client:
        client.append("INBOX", b"Subject: deep\r\n" + b"Content-Type: message/rfc822\r\n\r\n" * 60)
        client.append("INBOX", invented(1, Subject="huge") + (b"x" * 998 + b"\r\n") * 53_000)
    until(lambda: subjects(user) == ["deep", "huge"], 60)
    assert "larger than 50 MB" in " ".join(user.say("R 2").split())


def test_each_mistake_is_named_when_the_account_is_added(server, dovecot):
    user = server.add_user()
    mistakes = {
        "refused the user name or password": ((), "wrong"),
        "certificate": (("--host", "127.0.0.1"), None),
        "can't be reached": (("--port", free_port()), None),
        "is unknown": (("--host", "a..invalid"), None),
        "try STARTTLS": (("--port", dovecot.starttls_port), None),
        "no folder": (("--sent-folder", "Nowhere"), None),
        "token command failed": (("--token-command", "false"), None),
    }
    for cause, (options, password) in mistakes.items():
        done = connect(user, dovecot, *options, password=password)
        assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1
    assert user.get("/v1/mail-accounts") == []


def test_users_can_reach_no_private_server_and_run_no_command(server, dovecot):
    user = server.add_user()
    login = {"host": "localhost", "port": dovecot.port, "username": "u", "password": "p"}
    for body, cause in ((login, "private"), (login | {"token_command": "true"}, "token_command")):
        response = user.call("POST", "/v1/mail-accounts", json=body)
        assert response.status_code == 422 and cause in response.json()["detail"]


def test_the_device_is_told_once_when_a_token_stops_working(server, dovecot, tmp_path):
    user = server.add_user()
    (token := tmp_path / "token").write_text(dovecot.password)
    command = f"{sys.executable} -c 'print(open(\"{token}\").read())'"
    by_starttls = ("--starttls", "--port", dovecot.starttls_port)
    assert connect(user, dovecot, "--token-command", command, *by_starttls).returncode == 0
    deliver(dovecot, user, 1)
    token.write_text("expired")
    for failures in (1, 2):
        server.process("ingest").kill()
        server.start()
        until(lambda n=failures: server.logs().count("refused the user name or token") == n)
        user.say("?")
    assert sum("not being checked" in " ".join(p["text"].split()) for p in user.pages()) == 1
    assert "refused" in user.get("/v1/mail-accounts")[0]["problem"]

    connect(user, dovecot)
    deliver(dovecot, user, 2)
    [account] = user.get("/v1/mail-accounts")
    assert account["problem"] is None


def test_with_two_ingest_processes_each_account_has_one_watcher(kafka, postgres, dovecot, tmp_path):
    with Installation(tmp_path, kafka, postgres) as both:
        both.env["SSL_CERT_FILE"] = str(dovecot.ca_file)
        spare = both.replicate("ingest")
        users = [both.start().add_user() for _ in range(3)]
        for user in users:
            connect(user, dovecot)
            deliver(dovecot, user, 1)
        until(lambda: both.metric("emailvalet_imap_accounts") == 3)
        assert both.metric("emailvalet_messages_accepted_total", route="imap") == 3
        assert spare.stop() == 0
        for user in users:
            deliver(dovecot, user, 2)
            assert subjects(user) == ["new 1", "new 2"]
