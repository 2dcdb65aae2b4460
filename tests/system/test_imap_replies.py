"""Answers that Dovecot can't be made to give in a short test."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from imapclient.exceptions import IMAPClientError

from emailvalet.failure import Failure
from emailvalet.services.ingest import watcher
from emailvalet.services.ingest.imap import Login, _Client, explaining


@contextmanager
def answered(answer):
    """A client, whose server gives `answer` to a search or a login."""

    def serve():
        with door.accept()[0] as peer, peer.makefile("rb") as commands:
            peer.sendall(b"* OK ready\r\n")
            for line in commands:
                reply = (
                    b"* CAPABILITY IMAP4rev1\r\nTAG OK done" if b"CAPABILITY" in line else answer
                )
                peer.sendall(reply.replace(b"TAG", line.split()[0]) + b"\r\n")

    with socket.create_server(("127.0.0.1", 0)) as door, ThreadPoolExecutor(1) as thread:
        thread.submit(serve)
        client = _Client(*door.getsockname(), ssl=False, timeout=30)
        try:
            yield client
        finally:
            client.shutdown()


def test_a_very_large_folder_can_be_listed():
    uids = " ".join(map(str, range(1, 200_001))).encode()
    with answered(b"* SEARCH " + uids + b"\r\nTAG OK done") as client:
        client._imap.state = "SELECTED"
        assert len(client.search(["UID", "1:*"])) == 200_000


def test_too_many_connections_is_not_taken_for_a_wrong_password():
    login = Login(host="imap.example.org", username="me", password="secret")
    with (
        answered(b"TAG NO [ALERT] Too many simultaneous connections. (Failure)") as client,
        pytest.raises(Failure, match="just now"),
        explaining(login),
    ):
        client.login("me", "secret")


def test_news_may_come_ahead_of_the_go_ahead_to_idle():
    with answered(b"* 1 FETCH (FLAGS (\\Seen))\r\n+ idling") as client:
        client._imap.state = "SELECTED"
        client.idle()
        assert client.has_news()
    with answered(b"TAG NO not now") as client, pytest.raises(IMAPClientError):
        client._imap.state = "SELECTED"
        client.idle()


def test_the_oldest_history_is_left_once_it_would_use_up_a_days_downloads():
    history = [watcher.Listing(uid, 0, 40 << 20, []) for uid in range(1, 21)]
    assert sorted(one.uid for one in watcher._latest(history)) == list(range(9, 21))
