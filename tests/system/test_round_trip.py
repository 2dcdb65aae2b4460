"""The whole loop through real processes, on each backend."""

import json

from standardwebhooks import Webhook
from wcwidth import wcswidth

from tests.support.corpus import owner, real_mail
from tests.support.load import submit_all
from tests.support.waiting import until

LONG = "Shall we try the new place by the station on Friday? " * 12 + "Yours, Ana"


def belonging_to(user):
    return f"""WHERE "user" = (SELECT id FROM users WHERE name = '{user.name}')"""


def learned(installation, message, sign):
    statement = f"SELECT 1 FROM decisions WHERE id = '{message}' AND sign = '{sign}'"
    return until(lambda: installation.query(statement), what=f"the label {sign}")


def test_mail_is_paged_read_answered_and_learned_from(running, relay, receiver):
    user = running.add_user("--webhook", receiver.url, "--full-name", "Zoë Example")
    first = user.submit(subject="Lunch on Friday?", text=LONG, message_id="<lunch@example.net>")

    [page] = receiver.pages(1)
    code = page["code"]
    assert page["message"] == first
    assert page["text"].startswith(f"#{code} Ana Ruiz\nLunch on Friday?\n")
    Webhook(user.secret).verify(receiver.accepted[0].body, receiver.accepted[0].headers)

    user.reply(f"R {code}")
    assert receiver.pages(2)[1]["text"].startswith("Shall we try the new place by\nthe station")
    learned(running, first, "read")

    for _ in range(2):
        assert user.reply(f"A {code} Sí, at noon", request_id="repeated").status_code == 202
    assert "Answer sent to" in receiver.pages(3)[2]["text"]
    user.say("?")  # by the time this is answered, the repeat has been handled
    [answer] = relay.sent_by(user.address)
    assert answer["From"] == f"Zoë Example <{user.address}>"
    assert answer["To"] == "Ana Ruiz <ana@example.net>"
    assert answer["Subject"] == "Re: Lunch on Friday?"
    assert answer["In-Reply-To"] == answer["References"] == "<lunch@example.net>"
    assert answer.get_content().strip() == "Sí, at noon"
    assert not any(word in answer.as_string().lower() for word in ("valet", "pager", user.device))

    decided = f"SELECT 1 FROM decisions {belonging_to(user)}"
    until(lambda: len(running.query(decided)) == 2, what="the answer to count as sent mail")
    second = user.submit(subject="Lunch on Monday?", text=LONG)
    assert user.decision(second)["score"] > user.decision(first)["score"]

    user.reply(f"- {user.page(second)['code']}")
    learned(running, second, "minus")
    third = user.submit(subject="Lunch on Sunday?", text=LONG)
    assert user.decision(third)["score"] < user.decision(second)["score"]
    assert user.decision(third)["reasons"]


def test_a_reply_in_sent_mail_is_a_label_and_sent_mail_is_not_paged(running):
    user = running.add_user()
    question = user.submit(message_id="<question@example.net>")
    answer = user.submit(folder="sent", sender=user.address, in_reply_to="<question@example.net>")
    learned(running, question, "replied")
    assert user.decision(answer)["action"] == "hold"
    user.page(question)
    # Kafka keeps no order between topics, so a command can overtake the news of the reply.
    until(lambda: user.say("L") == "No mail is waiting.")
    assert answer not in [page["message"] for page in user.pages()]


def test_feedback_sent_before_the_message_is_scored_still_counts(running):
    user = running.add_user()
    for wanted, sign in [(True, "plus"), (False, "minus")] * 3:
        message = user.submit()
        response = user.call("POST", "/v1/feedback", json={"id": message, "wanted": wanted})
        assert response.status_code == 202
        learned(running, message, sign)


def test_silence_counts_only_once_the_user_was_active_and_is_corrected_later(running):
    user = running.add_user()
    user.set(silence_hours=1e-9)
    ignored = user.submit()
    user.page(user.submit())
    assert user.mail(ignored)["sign"] is None
    until(lambda: user.say("?") and user.mail(ignored)["sign"] == "silence")
    user.say(f"R {user.page(ignored)['code']}")
    learned(running, ignored, "read")


def test_users_see_and_label_only_their_own_mail(running):
    ana, eve = running.add_user(), running.add_user()
    message = ana.submit(text="private")
    code = ana.page(message)["code"]
    assert eve.call("GET", f"/v1/decisions/{message}").status_code == 404
    assert eve.call("POST", "/v1/feedback", json={"id": message, "wanted": True}).status_code == 404
    assert eve.pages() == eve.get("/v1/mail")["mail"] == []
    assert eve.say(f"R {code}").startswith(f"There is no #{code}")
    assert ana.reply(f"R {code}", secret=eve.secret).status_code == 401
    assert eve.call("DELETE", f"/v1/devices/{ana.device}").status_code == 404


def test_real_mailboxes_get_one_decision_each_and_pages_that_fit(running):
    for name in ("man-a", "usrp-a"):
        first, *others = owner(name)
        user = running.add_user(*(f"--address={other}" for other in others), address=first)
        mail = real_mail(name)
        ids = submit_all(user, mail)
        assert None not in ids
        received = {id for id, (folder, _) in zip(ids, mail, strict=True) if folder == "inbox"}
        theirs = belonging_to(user)
        paged = f"SELECT message, code, text FROM pages {theirs} AND message != ''"
        decided = f"SELECT id FROM decisions {theirs}"
        until(lambda q=decided, n=len(set(ids)): len(running.query(q)) >= n, 600)  # noqa: B008
        until(lambda q=paged, n=len(received): len(running.query(q)) >= n, 600)  # noqa: B008
        assert sorted(id for (id,) in running.query(decided)) == sorted(set(ids))
        pages = running.query(paged)
        assert sorted(message for message, _, _ in pages) == sorted(received)
        assert len(received) > 3000
        for _, code, text in pages:
            lines = text.split("\n")
            assert len(lines) <= 8 and all(0 < wcswidth(line) <= 30 for line in lines), text
            assert text.startswith(f"#{code} ")
    assert running.query("SELECT cause FROM dead_letters") == []


def test_logs_are_json_and_neither_they_nor_metrics_hold_mail_or_secrets(running):
    user = running.add_user("--webhook", "http://127.0.0.1:1/hidden-path")
    user.page(user.submit(subject="confidential", text="confidential"))
    user.call("POST", "/v1/messages", json={"from": ["confidential"]})
    until(lambda: "page not delivered" in running.logs())
    assert all("event" in json.loads(line) for line in running.logs().splitlines())
    metrics = "".join(running.http.get(f"{one.url}/metrics").text for one in running.processes)
    assert "emailvalet_decisions_total" in metrics
    for secret in ("confidential", "hidden-path", "example.", user.name, user.token, user.secret):
        assert secret not in running.logs() + metrics


def test_lists_go_on_from_where_they_left_off(running):
    user = running.add_user()
    for _ in range(4):
        user.page(user.submit())
    for name in ("pages", "mail"):
        first = user.get(f"/v1/{name}?limit=2")
        second = user.get(f"/v1/{name}?limit=2&before={first['next']}")
        assert [int(one["code"]) for one in first[name] + second[name]] == [4, 3, 2, 1]
        assert second["next"] is None
