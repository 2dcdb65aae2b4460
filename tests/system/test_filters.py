"""Filters through the running services. All mail here is invented."""

import json
import random

from tests.support.waiting import until

OUTAGE = [
    "outage",
    "server",
    "disk",
    "failed",
    "alert",
    "database",
    "degraded",
    "incident",
    "restored",
    "latency",
]
GARDEN = [
    "roses",
    "compost",
    "tulips",
    "pruning",
    "seedlings",
    "greenhouse",
    "watering",
    "harvest",
    "soil",
    "weeds",
]
RARE = "zebracrossing"


def mail(words, count, seed=0, extra=""):
    dice = random.Random(seed)
    return [
        {
            "from": "robot@example.net",
            "subject": " ".join(dice.sample(words, 2)),
            "text": " ".join(dice.sample(words, 7)) + (f" {extra}" if number == 0 else ""),
        }
        for number in range(count)
    ]


def create(user, name="outages", action="always", match=None, **more):
    match = match or mail(OUTAGE, 20, extra=RARE)
    body = {"name": name, "action": action, "match": match, "other": mail(GARDEN, 20)} | more
    return user.call("POST", "/v1/filters", json=body).raise_for_status().json()


def change(user, name, **changes):
    user.call("PATCH", f"/v1/filters/{name}", json=changes).raise_for_status()


def decide(user, words):
    return user.decision(user.submit(subject=" ".join(words[:2]), text=" ".join(words)))


def matched(decision):
    first = decision["reasons"][0]
    return first.split('"')[1] if first.startswith("filter") else None


def test_one_user_publishes_and_another_is_paged_with_no_label_of_their_own(running):
    teacher, pupil = running.add_user(), running.add_user()
    pupil.set(mode="auto", pages_per_day=0.01)
    pupil.page(pupil.submit(to=[pupil.address], text="Can you call me?"))  # spends the budget
    alert = {"sender": "noreply@example.net", "to": ["all@example.org"], "text": " ".join(OUTAGE)}
    assert pupil.decision(pupil.submit(**alert))["action"] == "hold"

    source = create(teacher)["id"]
    assert source not in [one["id"] for one in pupil.get("/v1/filters/published")]
    assert pupil.call("POST", "/v1/filters", json={"adopt": source}).status_code == 404
    assert pupil.call("DELETE", f"/v1/filters/{source}").status_code == 404
    change(teacher, "outages", published=True)
    assert source in [one["id"] for one in pupil.get("/v1/filters/published")]
    pupil.call("POST", "/v1/filters", json={"adopt": source, "action": "always"}).raise_for_status()

    code = pupil.page(pupil.submit(**alert))["code"]
    assert 'filter "outages": always page' in pupil.say(f"WHY {code}")
    assert matched(decide(pupil, GARDEN)) is None


def test_someone_elses_filter_silences_nothing_until_that_is_turned_on(embedded, tmp_path):
    teacher, pupil = embedded.add_user(), embedded.add_user()
    create(teacher)
    embedded.command("filter", "export", teacher.name, "Outages", file := tmp_path / "f.json")
    assert json.loads(file.read_text()) == teacher.get("/v1/filters/outages/file")
    assert RARE[:8] not in file.read_text() and "robot" not in file.read_text()
    embedded.command("filter", "import", pupil.name, file, "--action", "never")
    assert decide(pupil, OUTAGE)["action"] != "hold"
    embedded.command("filter", "set", pupil.name, "outages", "--may-silence")
    assert decide(pupil, OUTAGE)["action"] == "hold"


def test_the_first_match_wins_and_raising_raises(embedded):
    user = embedded.add_user()
    create(user, "first", "never")
    create(user, "second", "raise")
    silenced = decide(user, OUTAGE)
    change(user, "second", position=1)
    raised = decide(user, OUTAGE)
    assert (matched(silenced), matched(raised)) == ("first", "second")
    assert raised["score"] > silenced["score"] and raised["action"] == "forward"
    assert [one["name"] for one in user.get("/v1/filters")] == ["second", "first"]


def test_a_filter_adapts_to_corrections_from_the_device_and_the_api(running):
    user = running.add_user()
    create(user)
    novel = ["power", "cut", "tonight", "generator", "offline", "building"]
    novel += ["".join(random.Random(n).choices("bdgkpt", k=9)) for n in range(900)]  # a long one
    missed = decide(user, novel)
    assert matched(missed) is None
    code = user.page(missed["id"])["code"]
    assert "yours are: outages" in " ".join(user.say(f"F {code} outtages").split())
    assert "now matches" in user.say(f"F {code} Outages")
    assert matched(decide(user, novel)) == "outages"

    user.call("POST", f"/v1/mail/{missed['id']}/filter", json={"filter": None}).raise_for_status()
    until(lambda: any("no\nfilter" in p["text"] or "no filter" in p["text"] for p in user.pages()))
    assert matched(decide(user, novel)) is None

    examples = {
        "match": [{"from": "a@example.net", "subject": "power cut", "text": " ".join(novel)}]
    }
    user.call("POST", "/v1/filters/outages/corrections", json=examples).raise_for_status()
    assert matched(decide(user, novel)) == "outages"
    assert matched(decide(user, OUTAGE)) == "outages"


def test_retraining_uses_only_the_examples_of_users_who_opted_in(embedded):
    flooding = ["flood", "pump", "cellar", "sandbags", "river", "warning", "sirens"]
    teacher, pupil = embedded.add_user(), embedded.add_user()
    create(teacher, "trouble")
    guessing = [one | {"text": f"{one['text']} {RARE}"} for one in mail(flooding, 3, seed=1)]
    create(pupil, "Trouble", match=mail(flooding, 20) + guessing)

    def retrained():
        info = pupil.call("POST", "/v1/filters/trouble/retraining").raise_for_status().json()
        assert RARE[:8] not in str(info)
        assert matched(decide(pupil, flooding)) == "Trouble"
        return matched(decide(pupil, OUTAGE))

    change(pupil, "trouble", pooled=True)
    assert retrained() is None
    change(teacher, "trouble", pooled=True)
    assert retrained() == "Trouble"


def test_a_list_takes_the_same_names_as_a_file(embedded, tmp_path):
    user, name = embedded.add_user(), "On call 👩\u200d💻"
    create(user)
    file = user.get("/v1/filters/outages/file") | {"name": name}
    assert user.call("POST", "/v1/filters", json={"file": file}).json()["name"] == name
    (path := tmp_path / "f.json").write_text(json.dumps(file))
    refused = embedded.run("filter", "import", user.name, path, "--name", "\x1b[2J")
    assert "control character" in refused.stderr


def test_bad_filters_are_refused_with_the_cause(embedded):
    user = embedded.add_user()
    for body, cause in (
        ({"name": "x"}, "give one of"),
        ({"name": "x", "match": mail(OUTAGE, 2), "other": mail(GARDEN, 2)}, "at least 4"),
        ({"match": mail(OUTAGE, 9), "other": mail(GARDEN, 2)}, "a name"),
        ({"name": "x", "match": mail(OUTAGE, 9), "learner": "magic"}, "no filter learner"),
        ({"file": {"format": "emailvalet-filter", "version": 2}}, "file.version"),
    ):
        response = user.call("POST", "/v1/filters", json=body)
        assert response.status_code == 422 and cause in response.json()["detail"]
