"""`emailvalet demo`, in a browser and in a terminal."""

import re
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

import psutil
import pytest
from playwright.sync_api import expect

from tests.console.visit import Demo
from tests.support.installation import COMMAND
from tests.support.waiting import free_port, until


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Demo(tmp_path_factory.mktemp("demo"), "--port", "0", "--every", "3600") as running:
        yield running


def send(visit, sender, subject, text="Sam, could you call me?"):
    form = visit.page.locator("#compose")
    if not form.is_visible():
        visit.page.get_by_text("Teach it something.").click()
    for label, value in {"From": sender, "Subject": subject, "Text": text}.items():
        form.get_by_label(label).fill(value)
    visit.press("Send to Sam")
    expect(form.locator("output")).to_contain_text("It scored")


def newest(demo, subject):
    return next((one for one in demo.get("/v1/mail")["mail"] if one["subject"] == subject), None)


def test_a_visitor_changes_a_setting_gets_a_page_reads_it_and_answers(demo, visit):
    page = visit.page
    page.goto(demo.link)
    visit.sees("all mail is invented")
    visit.go("Settings")
    expect(page.get_by_label("Time zone")).to_have_value("UTC")
    page.get_by_label("Always page").fill("rosa@example.org")
    visit.press("Save settings")
    visit.sees("Saved.")
    assert demo.get("/v1/settings")["vip"] == ["rosa@example.org"]

    visit.go("Mail")
    send(visit, "Rosa <rosa@example.org>", "The key", "It is under the mat. " * 10 + "Goodbye.")
    expect(visit.screen).to_contain_text("Rosa\nThe key", use_inner_text=True)
    expect(visit.screen).not_to_contain_text("Goodbye.")
    expect(visit.row("The key")).to_contain_text("sender is a VIP")
    code = newest(demo, "The key")["code"]

    visit.press("Read")
    expect(visit.screen).not_to_contain_text("Rosa")
    expect(visit.row("The key")).to_contain_text("you read it")

    visit.press("Answer")
    page.keyboard.type("found it")
    expect(page.get_by_label("Command")).to_have_value(f"A {code} found it")
    page.keyboard.press("Enter")
    expect(visit.screen).to_have_text(f"#{code} Answer sent to rosa@example.org")


def test_a_correction_changes_the_next_decision(demo, visit):
    visit.page.goto(demo.link)
    scores = []
    for choice, sign in (("Wanted", "plus"), ("Not wanted", "minus"), (None, None)):
        send(visit, "Capes <hire@capes.example.org>", "Order ready", "Twelve capes are here.")
        mail = until(lambda: (one := newest(demo, "Order ready")) and not one["sign"] and one)
        scores.append(mail["score"])
        if choice:
            row = visit.row(f"#{mail['code']} ")
            visit.press(choice, row)
            expect(row.get_by_role("button", pressed=True)).to_have_text(choice)
            until(lambda sign=sign: newest(demo, "Order ready")["sign"] == sign)
    assert scores[0] < scores[1] > scores[2]
    visit.sees("The last from this sender scored")


def test_the_budget_slider_previews_before_it_saves(demo, visit):
    page = visit.page
    page.goto(demo.link)
    visit.go("Learning")
    # Today has no column if midnight has passed since the demo began.
    assert until(lambda: page.locator("#charts li").count()) >= 2 * 13
    expect(page.locator("#budget-mail li")).to_have_count(8)
    slider, effect = page.get_by_role("slider"), page.locator("#budget-effect")
    caught, paged = [], []
    for key in ("End", "Home"):
        slider.press(key)
        caught.append(int(re.search(r"(\d+)%", effect.inner_text())[1]))
        paged.append(page.locator("#budget-mail .paged").count())
    assert caught[0] == 100 > caught[1] > 0
    assert paged[0] > paged[1]
    assert demo.get("/v1/settings")["pages_per_day"] == 5
    slider.fill("7")
    visit.press("Use this budget")
    visit.sees("Saved.")
    assert demo.get("/v1/settings")["pages_per_day"] == 7


def test_older_mail_loads_in_order_and_can_be_narrowed_to_the_held(demo, visit):
    visit.page.goto(demo.link)
    rows = visit.page.locator("#mail-list > li:visible")
    visit.press("Show older mail")
    expect(rows).to_have_count(80)
    mail = demo.get("/v1/mail?limit=80")["mail"]
    codes = "rows => rows.map(row => +row.dataset.code)"
    assert rows.evaluate_all(codes) == [one["code"] for one in mail]
    visit.page.get_by_role("radio", name="Held").check()
    assert rows.evaluate_all(codes) == [one["code"] for one in mail if one["action"] == "hold"]


def test_every_view_fits_a_small_phone_and_every_control_has_a_name(demo, visit):
    page = visit.page
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(demo.link)
    expect(page.locator("#figures")).to_contain_text("pages a day")
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    for view in ("Mail", "Learning", "Filters", "Settings"):
        visit.go(view)
        region = page.get_by_role("region", name=view)
        expect(region).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        controls = "button|textbox|checkbox|radio|combobox|slider|spinbutton|link"
        names = re.findall(rf"- '?(?:{controls})\b(.?.?)", page.locator("body").aria_snapshot())
        assert set(names) == {' "'}


def test_the_terminal_shows_the_loop_and_a_real_installation_is_left_alone(tmp_path):
    real = {
        "EMAILVALET_DATA": str(tmp_path / "real"),
        "EMAILVALET_KAFKA": f"127.0.0.1:{free_port()}",
        "EMAILVALET_DATABASE": f"postgresql://127.0.0.1:{free_port()}/real",
        "EMAILVALET_SMTP_PORT": str(free_port()),
    }
    with ExitStack() as stack:
        with suppress(OSError):  # then something else has it, which serves as well
            stack.enter_context(socket.create_server(("127.0.0.1", 8000)))
        demo = stack.enter_context(Demo(tmp_path, "--every", "0.2", **real))
        assert ":8000/" not in demo.link
        doors = [one.laddr for one in psutil.Process(demo.popen.pid).net_connections()]
        assert {door.ip for door in doors} == {"127.0.0.1"}
        assert int(real["EMAILVALET_SMTP_PORT"]) not in {door.port for door in doors}
        assert "Answer sent to" in demo.output()
        demo.printed(r"Ctrl-C ends.\n[\s\S]*held for the digest")
        demo.popen.stdin.write(b"?\n")
        demo.popen.stdin.flush()
        demo.printed(r"│ ALL page everything +│\n  ╰")
        assert list(demo.temporary.iterdir())

        demo.popen.send_signal(signal.SIGINT)
        assert demo.popen.wait(30) == 0
    assert {len(line) for line in demo.output().splitlines() if line.startswith("  ")} == {36}
    assert demo.output().endswith("its data is deleted.\n")
    assert '"level"' not in demo.output()
    assert not list(demo.temporary.iterdir())
    assert not (tmp_path / "real").exists()


def test_a_demo_that_is_ended_while_it_starts_leaves_nothing(tmp_path):
    with Demo(tmp_path, "--port", "0") as demo:
        until(lambda: list(demo.temporary.glob("*/emailvalet.db")), 90)
        demo.popen.terminate()
        assert demo.popen.wait(30) == 0, demo.output()
    assert not list(demo.temporary.iterdir())


def test_a_port_that_was_asked_for_and_is_taken_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as door:
        port = str(door.getsockname()[1])
        command = [*COMMAND, "demo", "--port", port]
        done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert done.returncode == 1
    assert done.stderr == f"emailvalet: can't listen on 127.0.0.1:{port}: Address already in use\n"
