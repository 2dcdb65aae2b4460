import re
import secrets

import pytest

from emailvalet.mail.limits import MAX_BYTES
from tests.support.installation import SERVICES
from tests.support.waiting import until

RAW = {"Content-Type": "message/rfc822"}


@pytest.fixture(scope="module")
def user(stack):
    return stack.add_user()


def replica_for(stack, path):
    """The address of the replica that answered, by the front door's log."""
    before = len(stack.front_door.requests())
    stack.http.options(stack.url(path))

    def logged():
        recent = stack.front_door.requests()[before:]
        return [one for one in recent if (one["method"], one["path"]) == ("OPTIONS", path)]

    return until(logged)[0]["replica"].split(", ")[-1].removesuffix(":8000")


def message_of(size):
    head = b"From: ana@example.net\r\nSubject: Large\r\nContent-Type: application/pdf\r\n\r\n"
    return (head + (b"x" * 74 + b"\r\n") * (size // 76))[:size].ljust(size, b"x")


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["type"].removeprefix("urn:emailvalet:")


def test_mail_becomes_a_page_and_the_device_can_reply(stack, receiver):
    user = stack.add_user("--webhook", receiver.url)
    message = user.submit(subject="Roof", text="The tiles have come.")
    assert user.decision(message)["id"] == message
    (page,) = receiver.pages(1)
    assert "The tiles have come." in user.say(f"R {page['code']}")


def test_the_console_comes_as_the_gateway_sends_it(stack):
    direct, proxied = map(stack.http.get, (stack.process("pager-gateway").url, stack.url("/")))
    assert "text/html" in proxied.headers["content-type"] and proxied.text == direct.text


def test_every_route_that_a_service_declares_leads_to_it(stack):
    routes = {
        service: set(stack.http.get(f"{stack.process(service).url}/openapi.json").json()["paths"])
        for service in SERVICES
    }
    shared = set.intersection(*routes.values())
    routes["pager-gateway"] |= {"/v1/messages-of-no-service"}
    for service, paths in routes.items():
        assert paths - shared
        for path in paths - shared:
            example = re.sub(r"\{.*?\}", "x", path)
            assert replica_for(stack, example) in stack.addresses_of(service), path


def test_replicas_share_the_requests_as_they_come_and_go(stack, user):
    message = user.submit()
    first, second = stack.process("feedback"), stack.replicate("feedback")
    stack.start()
    for replica in (second, first):
        until(lambda replica=replica: replica_for(stack, "/v1/feedback") == replica.host)

    second.stop()  # DNS goes on listing it, as for a moment it does in Docker
    for _ in range(20):
        answer = user.call("POST", "/v1/feedback", json={"id": message, "wanted": True})
        assert answer.status_code == 202
    stack.processes.remove(second)


def test_a_service_with_no_replica_is_a_problem_to_retry(stack, user):
    replica = stack.process("feedback")
    stack.processes.remove(replica)
    try:
        answer = until(
            lambda: (one := user.call("POST", "/v1/feedback")).status_code == 503 and one
        )
    finally:
        stack.processes.append(replica)
    assert problem(answer) == (503, "unavailable") and answer.headers["retry-after"] == "5"
    until(lambda: user.call("POST", "/v1/feedback").status_code == 422)


def test_the_largest_message_passes(user):
    assert "Large" in user.page(user.submit(raw=message_of(MAX_BYTES)))["text"]


@pytest.mark.parametrize("send", [bytes, lambda raw: iter([raw])], ids=["sized", "chunked"])
def test_the_service_itself_refuses_a_larger_one(user, send):
    answer = user.call("POST", "/v1/messages", RAW, content=send(message_of(MAX_BYTES + 1)))
    assert problem(answer) == (413, "too-large")


def test_an_early_refusal_of_a_large_body_is_not_lost(stack):
    raw = message_of(MAX_BYTES // 10)
    for _ in range(30):
        answer = stack.http.post(stack.url("/v1/messages"), content=raw, headers=RAW)
        assert problem(answer) == (401, "unauthorized")


@pytest.mark.parametrize("path", ["/metrics", "/metrics/", "/metrics?x=1", "/%6detrics"])
def test_metrics_are_hidden(stack, path):
    assert problem(stack.http.get(stack.url(path))) == (404, "not-found")


def test_the_log_has_no_token_or_query_even_when_a_request_fails(stack, user):
    private, path = secrets.token_hex(), f"/v1/feedback/{secrets.token_hex()}"

    def has_tried_the_missing_replica():
        user.call("GET", f"{path}?token={private}", {"Referer": f"http://localhost/?{private}"})
        mine = (one for one in stack.front_door.requests() if one["path"] == path)
        return any(missing.host + ":" in one["replica"] for one in mine)

    missing = stack.replicate("feedback")
    try:
        until(has_tried_the_missing_replica)
    finally:
        stack.processes.remove(missing)
    log = stack.front_door.log.read_text()
    assert private not in log and user.token not in log
