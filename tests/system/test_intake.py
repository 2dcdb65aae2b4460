"""Mail in by REST, SMTP, LMTP and `submit`."""

import base64
import json
import smtplib
import socket
import stat
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.installation import Installation
from tests.support.load import invented, submit_all
from tests.support.waiting import free_port, until

RAW = {"Content-Type": "message/rfc822"}
JSON = {"Content-Type": "application/json"}
DEEP = b"From: a@example.net\n" + b"Content-Type: message/rfc822\n\n" * 60


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    ports = {"smtp_port": free_port(), "lmtp_port": free_port()}
    with Installation(tmp_path_factory.mktemp("intake"), **ports) as own:
        own.ports = ports
        yield own.start()


@pytest.fixture(scope="module")
def user(server):
    return server.add_user()


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == response.status_code
    return response.status_code, document["type"].rpartition(":")[2], document["detail"]


@pytest.mark.parametrize(
    ("query", "headers", "body", "status", "cause"),
    [
        ("", RAW, b"", 422, "not a mail message"),
        ("", RAW, DEEP, 422, "50 deep"),
        ("", JSON, b"{", 422, "Invalid JSON"),
        ("", JSON, b"{}", 422, "from: Field required"),
        ("", JSON, b'{"from": "a@b", "body": "x"}', 422, "body: Extra inputs"),
        ("", JSON, b'{"from": "a@b", "to": [1]}', 422, "to.0"),
        ("", JSON, b'{"from": "a@b", "date": "01/02/2027"}', 422, "date: write it like"),
        ("", JSON, b'{"from": "a@b", "text": "\\ud800"}', 422, "Invalid JSON"),
        ("", JSON, b"[" * 100_000, 422, "Invalid JSON"),
        ("", JSON, b'{"from": "%s"}' % (b"a" * 2_000_000), 422, "headers are larger"),
        ("?folder=junk", RAW, invented(1), 422, "folder"),
        ("", {"Content-Type": "multipart/form-data"}, invented(1), 415, "message/rfc822"),
        ("", RAW | {"Authorization": "Bearer wrong"}, invented(1), 401, "token"),
        ("", RAW | {"Authorization": ""}, invented(1), 401, "token"),
    ],
    ids=range(14),
)
def test_bad_input_gets_a_problem_that_names_the_cause(user, query, headers, body, status, cause):
    code, _, detail = problem(user.call("POST", f"/v1/messages{query}", headers, content=body))
    assert (code, cause in detail) == (status, True), detail
    user.page(user.submit())


def test_a_message_past_the_limit_is_refused_before_it_is_sent(server, user):
    port = int(server.url("/").split(":")[2].rstrip("/"))
    with socket.create_connection(("127.0.0.1", port)) as line:
        head = f"Host: x\r\nAuthorization: Bearer {user.token}\r\nContent-Length: {51 << 20}"
        line.sendall(f"POST /v1/messages HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert b" 413 " in line.recv(1000)
    chunks = (b"x" * (1 << 20) for _ in range(51))
    assert problem(user.call("POST", "/v1/messages", RAW, content=chunks))[:2] == (413, "too-large")


def test_unknown_routes_are_problems_too(user):
    assert problem(user.call("GET", "/v1/nothing"))[:2] == (404, "not-found")
    assert problem(user.call("GET", "/v1/messages"))[0] == 405


def test_json_as_people_write_it_gives_the_same_message(user):
    fields = {"from": "Zoë <z@example.net>", "to": [user.address], "message_id": "<same@example>"}
    clean = json.dumps(fields | {"date": "2027-01-02T09:00:00+01:00"}).encode()
    loose = fields | {"to": user.address, "cc": None, "message_id": "same@example"}
    loose = json.dumps(loose | {"date": "Sat, 2 Jan 2027 09:00 +0100"}, ensure_ascii=False)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    sends = [(JSON, clean), (form, clean), (JSON, loose.encode("utf-8-sig"))]
    ids = {
        user.call("POST", "/v1/messages", kind, content=body).json()["id"] for kind, body in sends
    }
    assert len(ids) == 1
    assert "Zoë" in user.page(ids.pop())["text"]


def test_retries_collapse_but_different_messages_never_do(user):
    same = [user.submit(raw) for raw in (invented(7), b"Received: by relay\r\n" + invented(7))]
    assert len(set(same)) == 1
    with_file = invented(11, Content_Type="application/pdf")
    assert user.submit(with_file) == user.submit(with_file.replace(b"\r\n", b"\n"))
    unnamed = [f"Subject: {word}\n\ntext".encode() for word in ("one", "two")]
    others = [user.submit(raw) for raw in (invented(7, Subject="Other"), *unnamed)]
    for message in {*same, *others}:
        user.page(message)
    assert len([page for page in user.pages() if page["message"] in same + others]) == 4


def test_an_idempotency_key_names_one_message(user):
    def post(key, raw):
        return user.call("POST", "/v1/messages", RAW | {"Idempotency-Key": key}, content=raw)

    assert post("a", invented(8)).json() == post("a", invented(8)).json()
    assert post("b", invented(8)).json() != post("a", invented(8)).json()
    assert problem(post("a", invented(9)))[:2] == (422, "idempotency-key-reused")


def test_one_bad_message_in_a_batch_stops_no_other(user):
    batch = [{"raw": base64.b64encode(raw).decode()} for raw in (invented(10), b"junk")]
    batch += [{"from": "bo@example.net", "subject": "Third"}, {"subject": "x"}, {"raw": "a"}, 7]
    first, second, third, *bad = user.call(
        "POST", "/v1/messages/batch", json={"messages": batch}
    ).json()["results"]
    assert first["id"] == user.submit(invented(10))
    assert bad[0]["error"] == "from: Field required" and all("error" in one for one in bad)
    assert "not a mail message" in second["error"]
    assert "Third" in user.page(third["id"])["text"]


def test_smtp_takes_mail_for_known_recipients_only(server):
    user = server.add_user()
    tagged = user.address.replace("@", "+shop@").upper()
    text = b".starts with a dot.\r\n" + b"long " * 100_000 + b"\r\n.\r\n"
    with smtplib.SMTP("127.0.0.1", server.ports["smtp_port"]) as client:
        refused = client.sendmail("a@example.net", [tagged, "x@example.com"], invented(1) + text)
        assert [(name, code) for name, (code, _) in refused.items()] == [("x@example.com", 550)]
        for raw, code in ((DEEP, 554), (b"", 554)):
            with pytest.raises(smtplib.SMTPDataError) as refusal:
                client.sendmail("a@example.net", user.address, raw)
            assert refusal.value.smtp_code == code
        client.mail("a@example.net")
        client.rcpt(user.address)
        assert client.data(invented(2) + (b"x" * 998 + b"\r\n") * 53_000)[0] == 552
        client.sendmail("a@example.net", user.address, invented(3))
    user.page(user.submit(invented(1) + text))
    user.page(user.submit(invented(3)))
    assert len(user.pages()) == 2  # the same two messages, so SMTP changed no byte of their text


def test_lmtp_answers_once_for_each_recipient(server):
    users = [server.add_user(), server.add_user()]
    with closing(smtplib.LMTP("127.0.0.1", server.ports["lmtp_port"])) as client:
        client.sendmail("", [user.address for user in users], invented(1))
        assert client.getreply()[0] == client.noop()[0] == 250
        assert client.has_extn("pipelining")
        client.send(f"MAIL FROM:<>\r\nRCPT TO:<{users[0].address}>\r\nDATA\r\n")
        assert [client.getreply()[0] for _ in range(3)] == [250, 250, 354]
    assert all(until(user.pages) for user in users)


class FailingProxy(BaseHTTPRequestHandler):
    def do_POST(self):
        self.wfile.write(b'HTTP/1.0 502 Bad Gateway\r\n\r\n"no upstream"')


def test_submit_says_by_its_exit_status_whether_to_retry(server, user, tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{user.token}\r\n")
    (tmp_path / "wrong").write_text("wrong")

    def submit(text, token="token", url=None):
        url = url or server.url("")
        done = server.run("submit", "--url", url, "--token-file", tmp_path / token, input=text)
        assert done.stderr.count("\n") == bool(done.returncode)
        return done.returncode

    assert submit("From ana Sat Jan  2 09:00:00 2027\nSubject: By procmail\n\ntext") == 0
    until(lambda: any("By procmail" in page["text"] for page in user.pages()))
    assert submit("junk") == 65
    assert submit("Subject: x", "wrong") == submit("Subject: x", "missing") == 75
    assert submit("Subject: x", url=f"127.0.0.1:{free_port()}") == 75
    with HTTPServer(("127.0.0.1", 0), FailingProxy) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        assert submit("", url=f"127.0.0.1:{proxy.server_port}") == 75


def test_the_data_folder_is_private_and_holds_no_token_or_secret(server, user):
    files = list(server.data.iterdir())
    assert stat.S_IMODE(server.data.stat().st_mode) == 0o700
    stored = b"".join(file.read_bytes() for file in files)
    assert user.name.encode() in stored
    assert user.token.encode() not in stored and user.secret[6:].encode() not in stored


def test_a_flood_is_slowed_and_then_refused_without_touching_other_users(tmp_path):
    with Installation(tmp_path, rate_limit=8) as limited:
        flooder, other = limited.start().add_user(), limited.add_user()
        ids = submit_all(flooder, [("inbox", invented(n)) for n in range(400)], connections=100)
        assert 16 <= len(set(ids) - {None}) < 400
        assert limited.metric("emailvalet_problems_total", type="rate-limited") == ids.count(None)
        batch = [{"from": "a@example.net", "subject": str(number)} for number in range(51)]
        accepted = other.call("POST", "/v1/messages/batch", json={"messages": batch})
        assert len(accepted.raise_for_status().json()["results"]) == 51
