"""What an operator does."""

import pytest

from tests.support.installation import Installation
from tests.support.load import invented, submit_all
from tests.support.waiting import free_port, until

MARK = "zebracrossing"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["user", "add", "ana", "--address", "ana"], "address"),
        (["user", "add", "ana"], "--address"),
        (["user", "add", "a b", "--address", "a@example.org"], "name"),
        (["user", "add", "ana", "--address", "a@b", "--webhook", "ftp://x"], "URL"),
        (["user", "add", "ana", "--address", "a@b", "--timezone", "Mars"], "timezone"),
        (["user", "set", "nobody", "mode=auto"], "there is no data in"),
        (["serve", "--only", "ingest"], "EMAILVALET_KAFKA"),
        (["serve", "--smtp-relay", "smtp://user:hunter2@"], "smtp_relay"),
        (["serve", "--smtp-relay", "127.0.0.1:25"], "write it like smtp://"),
        (["restore", "/"], "not a data folder"),
    ],
)
def test_a_failure_is_one_line_that_names_the_cause(tmp_path, arguments, cause):
    done = Installation(tmp_path).run(*arguments)
    assert done.returncode and not done.stdout
    assert cause in done.stderr and done.stderr.count("\n") == 1 and "hunter2" not in done.stderr


def test_a_mistyped_folder_or_name_leaves_no_new_data_folder(embedded, tmp_path):
    new = tmp_path / "new"
    for arguments, cause in (
        (["user", "list", "--data", new], "there is no data in"),
        (["backup", new, "--data", tmp_path], "there is no data in"),
        (["user", "export", "nobody", new], "no user named"),
        (["user", "import", "nobody", embedded.data, "--data", new], "no user is named"),
    ):
        assert cause in embedded.run(*arguments).stderr
        assert not list(tmp_path.iterdir())


def test_a_folder_that_others_use_is_not_closed_to_them_and_our_files_in_it_are_private(tmp_path):
    (theirs := tmp_path / "theirs").touch()
    tmp_path.chmod(0o755)
    Installation(tmp_path).add_user("--data", tmp_path)
    assert tmp_path.stat().st_mode & 0o777 == 0o755
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir() if file != theirs} == {0o600}


def test_a_second_server_on_the_same_folder_or_port_is_refused(embedded):
    assert "already using" in embedded.run("serve", "--port", free_port()).stderr
    assert "can't listen" in embedded.run("serve", "--port", embedded.url("").split(":")[2]).stderr


def test_settings_change_from_the_command_line_while_the_server_runs(embedded):
    user = embedded.add_user()
    changes = ("mode=auto", "quiet-hours=22:00, 07:00", "vip=@Example.net", "pages_per_day=3")
    shown = embedded.command("user", "set", user.name, *changes, "--json")
    assert shown == user.get("/v1/settings")
    assert (shown["quiet_hours"], shown["vip"]) == (["22:00:00", "07:00:00"], ["example.net"])
    assert embedded.command("user", "set", user.name, "vip=", "--json")["vip"] == []


def test_a_rotated_token_replaces_the_old_one(embedded):
    user = embedded.add_user()
    token = embedded.command("user", "token", user.name, "--json")["token"]
    assert user.call("GET", "/v1/pages").status_code == 401
    assert user.call("GET", "/v1/pages", {"Authorization": f"Bearer {token}"}).status_code == 200


def test_mail_is_paged_when_the_model_is_broken_and_a_label_can_be_retried(running):
    user = running.add_user()
    first = user.submit()
    user.decision(first)
    theirs = (
        f"""service = 'classifier' AND "user" = (SELECT id FROM users WHERE name = '{user.name}')"""
    )
    running.query(f"UPDATE journal SET snapshot = 'damaged' WHERE {theirs}")
    running.query(f"UPDATE states SET version = version + 1 WHERE {theirs}")

    second = user.submit(subject="Still paged")
    assert "Still paged" in user.page(second)["text"]
    assert user.decision(second)["action"] == "notify"
    user.say("+ 1")
    until(lambda: len(running.query("SELECT 1 FROM dead_letters")) == 2)
    letters = running.command("dead-letters", "list", "--json")["dead_letters"]
    assert {(one["user"], one["service"]) for one in letters} == {(user.name, "classifier")}

    running.query(f"UPDATE journal SET snapshot = NULL WHERE {theirs}")
    running.query(f"UPDATE states SET version = version - 1 WHERE {theirs}")
    running.command("dead-letters", "drop", letters[0]["id"])
    assert "Put 1 back" in running.command("dead-letters", "retry")
    until(lambda: running.query(f"SELECT 1 FROM decisions WHERE id = '{first}' AND sign = 'plus'"))
    assert len([page for page in user.pages() if page["message"] == second]) == 1
    assert running.query("SELECT 1 FROM dead_letters") == []


def test_erasure_clears_every_table_and_late_events_bring_nothing_back(running):
    user, other = running.add_user(address=f"{MARK}@example.org"), running.add_user()
    [(id,)] = running.query(f"SELECT id FROM users WHERE name = '{user.name}'")
    user.say(f"+ {user.page(user.submit(subject=MARK, text=MARK * 999))['code']}")
    submit_all(user, [("inbox", invented(number, Subject=MARK)) for number in range(300)])
    running.command("user", "erase", user.name, "--yes")
    user.call("POST", "/v1/messages", content=invented(0, Subject=MARK))  # its token is cached
    other.page(other.submit())
    until(lambda: not running.query(f"""SELECT 1 FROM outbox WHERE "user" = '{id}'"""))
    for table in [
        "devices",
        "handled",
        "journal",
        "decisions",
        "messages",
        "texts",
        "pages",
        "pagers",
        "recipients",
    ]:
        assert running.query(f"""SELECT 1 FROM {table} WHERE "user" = '{id}'""") == []
    assert running.query("SELECT cause FROM dead_letters") == []
    if not running.is_distributed:
        assert not any(MARK.encode() in file.read_bytes() for file in running.data.iterdir())


def test_everything_but_the_model_expires_and_codes_go_on(tmp_path):
    with Installation(tmp_path) as own:

        def restart(**settings):
            assert own.process("ingest").stop() == 0
            own.configure(**settings)
            own.start()

        user = own.start().add_user()
        user.page(user.submit())
        restart(retention_days=1 / 86_400)  # only now, or the page might go before it is seen
        for table in ("texts", "messages", "pages", "decisions", "outbox", "handled"):
            until(lambda table=table: not own.query(f"SELECT 1 FROM {table}"), what=table)
        assert own.query("SELECT 1 FROM journal")
        restart(retention_days=30)
        assert user.page(user.submit())["code"] == "2"
        assert '"stopped"' in own.logs()


def taught(installation, receiver):
    user = installation.add_user("--webhook", receiver.url)
    message = user.submit(text="kept text")
    user.say(f"- {receiver.pages(1)[0]['code']}")  # any sooner, it would cancel the page
    until(lambda: installation.query(f"SELECT 1 FROM decisions WHERE id='{message}' AND sign > ''"))
    until(lambda: user.mail(message)["sign"])
    until(lambda: {page["status"] for page in user.pages()} == {"delivered"})
    return user, message


def test_a_user_moves_with_their_model_from_sqlite_to_either_backend(running, tmp_path, receiver):
    with Installation(tmp_path / "old") as old:
        user, message = taught(old.start(), receiver)
        old.command("user", "export", user.name, tmp_path / "export")
        expected = user.decision(user.submit(text="kept text"))["score"]
    running.command("user", "import", user.name, tmp_path / "export")
    assert "already" in running.run("user", "import", user.name, tmp_path / "export").stderr
    user.installation = running
    again = user.submit(text="kept text")
    assert user.decision(again)["score"] == pytest.approx(expected, rel=0.2)
    assert user.decision(again)["score"] < user.decision(message)["score"]
    assert int(user.page(again)["code"]) > 2  # the old server gave that one after the export
    until(lambda: again in [page["message"] for page in receiver.pages()])
    assert user.say("R 1").startswith("kept text")


def test_a_backup_restores_and_no_answer_or_code_is_repeated(fresh, backend, relay, receiver):
    fresh.configure(smtp_relay=relay.url)
    user, message = taught(fresh.start(), receiver)
    fresh.command("backup", fresh.folder / "backup")
    assert "sent" in user.say("A 1 once")
    lost = user.page(user.submit())["code"]
    for process in fresh.processes:
        process.kill()

    assert "empty database" in fresh.run("restore", fresh.folder / "backup").stderr
    if backend:
        fresh.configure(database=backend["postgres"].new_database())
    else:
        fresh.configure(data=fresh.folder / "restored")
    fresh.command("restore", fresh.folder / "backup")
    fresh.start()
    assert user.mail(message)["sign"] == "minus"
    assert int(user.page(user.submit())["code"]) > int(lost)
    assert user.say("R 1").startswith("kept text")
    assert len(relay.sent_by(user.address)) == 1
