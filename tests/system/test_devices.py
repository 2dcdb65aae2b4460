"""Delivery and replies. Twilio is a stand-in; signatures are from Twilio's library."""

import base64
import time
from email.message import EmailMessage
from urllib.parse import parse_qs

import pytest
from twilio.request_validator import RequestValidator

from tests.support.devices import Receiver
from tests.support.installation import Installation
from tests.support.waiting import free_port, until

PUBLIC_URL = "https://valet.example.org/mail"


@pytest.fixture(scope="module")
def twilio():
    with Receiver() as stand_in:
        stand_in.status = 201
        yield stand_in


@pytest.fixture(scope="module")
def server(tmp_path_factory, relay, twilio):
    settings = {"twilio_account": "AC1", "twilio_token": "secret", "twilio_number": "+15550100"}
    settings |= {"twilio_api": twilio.url, "public_url": PUBLIC_URL, "smtp_relay": relay.url}
    with Installation(tmp_path_factory.mktemp("devices"), **settings) as own:
        yield own.start()


def add_device(user, *arguments):
    return user.installation.command("device", "add", user.name, *arguments, "--json")


def words(text):
    return " ".join(text.split())


def test_retries_back_off_keep_their_id_and_survive_a_restart(server, receiver):
    user = server.add_user("--webhook", receiver.url)
    receiver.status = 500
    message = user.submit()
    until(lambda: len(receiver.requests) >= 2)
    server.process("pager-gateway").kill()
    receiver.status = 200
    server.start()
    assert receiver.pages(1)[0]["message"] == message
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    assert receiver.requests[1].at - receiver.requests[0].at >= 1


def test_retry_after_is_honoured_for_the_whole_device(server, receiver):
    user = server.add_user("--webhook", receiver.url)
    receiver.status, receiver.headers = 429, {"Retry-After": "3"}
    user.submit()
    put_off = f"SELECT 1 FROM pages WHERE attempts = 1 AND device = '{user.device}'"
    until(lambda: server.query(put_off))
    receiver.status = 200
    user.submit()
    receiver.pages(2)
    assert receiver.accepted[0].at - receiver.requests[0].at >= 3


def test_a_retry_keeps_to_a_snooze(server, receiver):
    user = server.add_user("--webhook", receiver.url)
    receiver.status = 500
    message = user.submit()
    user.page(message)
    user.say("SNOOZE 1h")
    later = f"SELECT 1 FROM pages WHERE message = '{message}' AND due > {time.time() + 3000}"
    until(lambda: server.query(later))


def test_410_switches_a_device_off_until_a_test_page_arrives(server, receiver):
    user = server.add_user("--webhook", receiver.url)
    receiver.status = 410
    user.submit()
    until(lambda: not user.get("/v1/devices")[0]["enabled"])
    user.page(user.submit())
    assert len(receiver.requests) == 1
    failed = server.run("device", "test", user.name)
    assert failed.returncode == 1 and "HTTP 410" in failed.stderr
    receiver.status = 204
    assert user.call("POST", f"/v1/devices/{user.device}/test").status_code == 204
    message = user.submit()
    assert receiver.pages(2)[1]["message"] == message


def test_a_slow_device_delays_no_other(server, receiver):
    with Receiver() as slow:
        slow.delay = 60
        stuck, other = (server.add_user("--webhook", one.url) for one in (slow, receiver))
        stuck.submit()
        until(lambda: slow.requests)
        other.submit()
        receiver.pages(1)
        assert stuck.pages()[0]["status"] == "waiting" and len(slow.requests) == 1


def test_pages_fall_back_to_the_next_device_laid_out_for_its_screen(server, receiver):
    user = server.add_user("--webhook", f"http://127.0.0.1:{free_port()}")
    add_device(user, "webhook", receiver.url, "--rows", 4, "--columns", 20)
    sent = {user.submit(subject="A subject that needs more than one line") for _ in range(2)}
    pages = receiver.pages(2)
    assert {page["message"] for page in pages} == sent
    assert pages[0]["text"].split("\n")[1:3] == ["A subject that needs", "more than one line"]


def test_users_cannot_point_a_device_at_a_private_address_or_take_an_address(server, receiver):
    user = server.add_user()
    for new, status in (
        ({"kind": "webhook", "target": receiver.url}, 422),
        ({"kind": "ntfy", "target": receiver.url.replace("127.0.0.1", "localhost")}, 422),
        ({"kind": "apprise", "target": receiver.url.replace("http", "json")}, 403),
    ):
        assert user.call("POST", "/v1/devices", json=new).status_code == status
    taking = user.call("PATCH", "/v1/settings", json={"addresses": ["other@example.org"]})
    assert taking.status_code == 403
    assert user.get("/v1/settings")["addresses"] == [user.address]


@pytest.mark.parametrize(
    ("fields", "report"),
    [
        ({"sender": "nobody@example.net"}, "not sent: the mail relay refused the recipient (550)"),
        ({"sender": "busy@example.net"}, "not sent: the mail relay refused the recipient (451)"),
        ({"sender": "Cron Daemon"}, "no address to answer"),
    ],
)
def test_an_answer_that_fails_says_why(server, relay, fields, report):
    user = server.add_user()
    code = user.page(user.submit(**fields))["code"]
    assert report in words(user.say(f"A {code} hello"))
    assert relay.sent_by(user.address) == []


def test_an_answer_that_may_have_gone_is_not_tried_again(server, relay):
    user = server.add_user()
    code = user.page(user.submit(sender="garbled@faß.example"))["code"]
    assert "may not have been sent" in words(user.say(f"A {code} hello"))
    assert [mail["To"] for mail in relay.sent_by(user.address)] == ["garbled@xn--fa-hia.example"]


def test_an_answer_goes_to_reply_to_from_the_address_written_to_with_no_added_header(server, relay):
    user = server.add_user("--address", "second@example.org")
    raw = (
        b"From: list@example.net\nReply-To: =?utf-8?q?Zo=C3=AB?= <zoe@example.net>\n"
        b"Cc: SECOND@example.org\nMessage-ID: <c@x>\nReferences: <a@x> <b@x>\n"
        b"Subject: =?utf-8?q?RE:_=3D=3Futf-8=3Fq=3F=3D0ABcc:x=3F=3D?=\n\ntext"
    )
    user.say(f"a {user.page(user.submit(raw))['code']} one\n.\ntwo")
    [answer] = relay.sent_by("second@example.org")
    assert (answer["To"], answer["References"]) == ("Zoë <zoe@example.net>", "<a@x> <b@x> <c@x>")
    assert answer["Subject"] == "RE: =?utf-8?q?=0ABcc:x?=" and "Bcc" not in answer
    assert answer.get_content().split() == ["one", ".", "two"]


def test_an_answer_cut_off_by_a_crash_is_reported_and_not_sent_again(server, relay):
    user = server.add_user()
    code = user.page(user.submit())["code"]
    server.query(
        f"""INSERT INTO answers SELECT 'a', id, '{user.device}', {code}, '{user.address}',
        '["ana@example.net"]', x'00', 1, 0, {time.time()} FROM users WHERE name = '{user.name}'"""
    )
    until(lambda: "may not have been sent" in words(user.pages()[0]["text"]))
    assert relay.sent_by(user.address) == []


def test_sms_goes_both_ways_and_only_for_a_signed_request_from_the_users_number(server, twilio):
    user = server.add_user()
    add_device(user, "sms", "+1 (555) 010-0199")
    user.submit(sender="Zoë <z@example.net>", text="“Quoted” — ☺")

    def sent(count):
        until(lambda: len(twilio.accepted) >= count)
        return parse_qs(twilio.accepted[count - 1].body.decode())

    def text_in(body, number="+15550100199", url=f"{PUBLIC_URL}/v1/twilio"):
        form = {"From": number, "Body": body, "MessageSid": f"SM{body}", "FromCity": ""}
        signature = {"X-Twilio-Signature": RequestValidator("secret").compute_signature(url, form)}
        return server.http.post(server.url("/v1/twilio"), data=form, headers=signature).status_code

    assert (sent(1)["To"], sent(1)["From"]) == (["+15550100199"], ["+15550100"])
    assert twilio.accepted[0].path == "/2010-04-01/Accounts/AC1/Messages.json"
    assert (
        twilio.accepted[0].headers["Authorization"][6:] == base64.b64encode(b"AC1:secret").decode()
    )
    assert text_in("+ 1", url=server.url("/v1/twilio")) == 401
    assert text_in("- 1", number="+15550100198") == text_in("R 1") == 200
    assert sent(2)["Body"] == ['"Quoted" - :relaxed:\n(end of #1)']
    assert user.get("/v1/devices")[1]["daily_cap"] == 50

    twilio.status, twilio.body = 400, b'{"code": 21610, "status": 400}'
    text_in("STOP")
    until(lambda: not user.get("/v1/devices")[1]["enabled"])
    twilio.status, twilio.body = 201, b""
    text_in("START")
    assert user.get("/v1/devices")[1]["enabled"]
    large = server.run(
        "device", "add", user.name, "sms", "+15550100197", "--rows", 40, "--columns", 40
    )
    assert "1,600 characters" in words(large.stderr)


def test_a_pager_with_an_address_answers_through_the_valet_and_nothing_loops(server, relay):
    user = server.add_user()
    add_device(user, "email", "pager@example.com")

    def sent(count):
        return until(lambda: relay.sent_by(user.address)[count - 1 :])[0]

    def back(text, to, sender="pager@example.com", **headers):
        mail = EmailMessage()
        for name, value in ({"From": sender, "To": to, "Subject": "Re: #1"} | headers).items():
            mail[name.replace("_", "-")] = value
        mail.set_content(text)
        return user.submit(bytes(mail))

    parking = user.address.replace("@", "+valet-parking@")
    back("An ordinary address", parking, "robot@example.net", Auto_Submitted="auto-generated")
    page = sent(1)
    assert (page["To"], page["Auto-Submitted"]) == ("pager@example.com", "auto-generated")
    way_back = page["Reply-To"]

    user.submit(bytes(page))  # the pager forwards it
    back("A 1 I am away", way_back, Auto_Submitted="auto-replied")
    back(page.as_string(), user.address, "MAILER-DAEMON@example.com")
    back("gibberish", way_back)
    assert "Not understood" in sent(2).get_content()
    back("more gibberish", way_back)
    back("A 1 On my way\n\nOn Monday, EmailValet wrote:\n> #1 Ana", way_back)
    assert (sent(3)["To"], sent(3).get_content()) == ("robot@example.net", "On my way\r\n")
    assert "Answer sent" in sent(4).get_content()

    guessed = way_back.replace("@", "0@")
    for forged in (back("A 1 forged", guessed), back("A 1 forged", way_back, "eve@example.com")):
        assert user.page(forged)  # it is ordinary mail
    sent(6)
    assert len(user.pages()) == 5 and len(relay.sent_by(user.address)) == 6


def test_apprise_delivers_one_way(server, receiver):
    user = server.add_user()
    add_device(user, "apprise", receiver.url.replace("http", "json"))
    assert "Sent a test page" in server.command("device", "test", user.name)
    user.submit()
    assert receiver.pages(2)[1]["message"].startswith("#1 Ana Ruiz")
