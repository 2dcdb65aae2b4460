"""Against a real SMTP server, set up in the ways that relays are."""

import asyncio
import ssl

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from emailvalet.runtime.settings import RelayUrl
from emailvalet.services.pager_gateway import relay

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")
# Loopback too, but not an address that the valet takes for its own machine's.
HOST = "127.0.0.2"


class Keeps:
    def __init__(self):
        self.over_tls = []

    async def handle_DATA(self, server, session, envelope):
        self.over_tls.append(session.ssl is not None)
        return "250 OK"


class HangsUpEarly:
    async def handle_RCPT(self, server, *_):
        server.transport.abort()
        return "250 OK"


class HangsUpLate:
    handle_DATA = HangsUpEarly.handle_RCPT


class RefusesSender:
    async def handle_MAIL(self, *_):
        return "553 Not your address"


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def tls(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HOST).configure_cert(context)
    return context


@pytest.fixture
def trusted(authority, tmp_path, monkeypatch):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))


def send(handler, start="smtp://", **options):
    async def serve_and_send():
        def check(server, session, envelope, mechanism, login):
            return AuthResult(success=login.password == b"p@ss", handled=False)

        def protocol():
            return SMTP(handler, hostname="relay.example", authenticator=check, **options)

        async with await asyncio.get_running_loop().create_server(protocol, HOST, 0) as server:
            url = RelayUrl(f"{start}{HOST}:{server.sockets[0].getsockname()[1]}")
            await relay.send(url, "me@example.org", ["ana@example.net"], b"Subject: Hi\r\n\r\n")

    asyncio.run(serve_and_send())


def failure(handler, start="smtp://", **options):
    with pytest.raises(relay.NotSent) as caught:
        send(handler, start, **options)
    return caught.value


def test_mail_is_tried_again_only_if_none_of_it_was_handed_over():
    early, late = failure(HangsUpEarly()), failure(HangsUpLate())
    assert (early.may_pass, early.may_have_gone) == (True, False)
    assert (late.may_pass, late.may_have_gone) == (False, True)


def test_a_refused_sender_is_named():
    assert str(failure(RefusesSender())) == "the mail relay refused the sender (553)"


def test_with_no_login_any_certificate_is_better_than_plain_text(tls):
    send(handler := Keeps(), tls_context=tls)
    assert handler.over_tls == [True]


def test_a_password_goes_only_to_a_relay_with_a_trusted_certificate(tls):
    assert "no TLS" in str(failure(Keeps(), "smtp://me:p%40ss@", tls_context=tls))
    assert "no TLS" in str(failure(Keeps(), "smtp://me:p%40ss@", auth_require_tls=False))
    assert "no TLS" in str(failure(Keeps(), "smtps://me:p%40ss@"))


def test_a_login_works_or_says_why_not(tls, trusted):
    send(handler := Keeps(), "smtp://me:p%40ss@", tls_context=tls)
    assert handler.over_tls == [True]
    assert "the login (535)" in str(failure(Keeps(), "smtp://me:wrong@", tls_context=tls))
    none = {"tls_context": tls, "auth_exclude_mechanism": ["LOGIN", "PLAIN"]}
    assert "no login by password" in str(failure(Keeps(), "smtp://me:p%40ss@", **none))
