"""The console of an ordinary server, in Chromium."""

import json
import re
import secrets

import pytest
from playwright.sync_api import expect

from emailvalet.runtime import accounts, devices
from emailvalet.schemas.devices import NewDevice
from emailvalet.schemas.profile import Profile
from tests.console.visit import writing
from tests.support.installation import User
from tests.support.waiting import until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>&amp;<script>alert(2)</script>"


def add_user(installation, webhook=None):
    """Without the command, which is slow to start."""
    name = secrets.token_hex(4)
    address = f"{name}@example.org"
    new = NewDevice(kind="webhook" if webhook else "console", target=webhook or "")
    with writing(installation.data) as tx:
        account, token = accounts.add(tx, name, Profile(addresses=[address]))
        device = devices.add(tx, account.id, new, trusted=True)
    added = {"user": name, "token": token, "device": device.id, "device_secret": None}
    return User(installation, added, address)


@pytest.fixture
def user(embedded):
    return add_user(embedded)


def test_a_new_user_is_told_what_to_do_and_markup_in_their_mail_stays_text(user, visit):
    page = visit.page
    visit.sign_in(user)
    visit.sees("No mail yet. Watch an account")
    expect(visit.screen).to_contain_text("No pages yet.")
    expect(page.get_by_text("Teach it something.")).to_be_hidden()
    visit.go("Learning")
    visit.sees("No mail has come")

    user.page(user.submit(sender='"<i>Eve</i>" <eve@example.net>', subject=MARKUP, text=MARKUP))
    page.reload()
    expect(page.locator("#budget-mail")).to_contain_text(f"<i>Eve</i>: {MARKUP}")
    visit.go("Mail")
    expect(visit.row("Eve").get_by_role("button", name=MARKUP)).to_be_visible()
    expect(visit.screen).to_contain_text("#1 <i>Eve</i> <img src=x")
    assert page.locator("body").locator("img, script, bdi > *, #screen > *").count() == 0


def test_a_click_counts_although_its_button_is_redrawn_while_it_is_pressed(user, visit):
    page = visit.page
    visit.sign_in(user)
    redraw = """async (label) => {
        const { draw, h } = await import(new URL("dom.js", document.querySelector("script").src));
        window.place ??= document.body.appendChild(h("div"));
        draw(place, label, () => h("button", { onclick: () => (window.clicked = true) }, label));
    }"""
    page.evaluate(redraw, "Before")
    page.get_by_role("button", name="Before").hover()
    page.mouse.down()
    page.evaluate(redraw, "After")
    page.mouse.up()
    expect(page.get_by_role("button", name="After")).to_be_visible()
    assert page.evaluate("window.clicked")


def test_the_browser_itself_refuses_to_turn_text_into_markup(user, visit):
    visit.sign_in(user)
    attempt = "() => { try { document.body.innerHTML = '<p>' } catch (e) { return e.name } }"
    assert visit.page.evaluate(attempt) == "TypeError"
    until(lambda: visit.page.title() and visit.complaints)
    assert "TrustedHTML" in visit.complaints.pop()


def test_the_screen_is_eight_lines_of_thirty_cells_in_any_script(user, visit):
    text = "\n".join(["W" * 30, "漢" * 15, "é" * 30, "🙂" * 15, "i" * 30, "Я" * 30])
    user.set(vip=["wide.example.net"])
    user.page(user.submit(sender="a@wide.example.net", subject="s" * 30, text=text))
    visit.sign_in(user)
    expect(visit.screen).to_contain_text("Я" * 30)
    measure = """screen => {
        const range = document.createRange(), box = screen.getBoundingClientRect();
        const ends = new Map();
        for (const node of screen.childNodes) {
            range.selectNode(node);
            for (const {top, height, right} of (node.tagName ? node : range).getClientRects()) {
                const row = Math.floor((top + height / 2 - box.top) / box.height * 8);
                const cells = Math.round((right - box.left) / box.width * 30);
                ends.set(row, Math.max(cells, ends.get(row) ?? 0));
            }
        }
        return [...ends.values()];
    }"""
    for width in (1280, 320):
        visit.page.set_viewport_size({"width": width, "height": 800})
        assert visit.screen.evaluate(measure)[1:] == [30] * 7


def test_a_new_page_waits_while_the_user_is_answering_another(user, visit):
    user.page(user.submit(subject="First"))
    visit.sign_in(user)
    expect(visit.screen).to_contain_text("First")
    visit.press("Answer")
    user.submit(subject="Second")
    visit.sees("1 newer")
    expect(visit.screen).to_contain_text("First")
    visit.page.get_by_role("button", name="Newer page").press("Enter")
    expect(visit.screen).to_contain_text("Second")


def test_the_token_goes_nowhere_but_the_authorization_header(user, embedded, visit):
    page = visit.page
    visit.sign_in(user)
    visit.sees(user.address)
    assert page.url == embedded.url("/")
    for request in visit.requests:
        assert request.url.startswith(embedded.url("/"))
        assert user.token not in request.url.partition("#")[0]
        assert not request.headers.get("referer")
    assert user.token not in embedded.logs()
    assert page.evaluate("localStorage.length") == 0


def test_signing_in_by_hand_explains_a_wrong_token_and_signing_out_forgets(user, embedded, visit):
    page = visit.page
    page.goto(embedded.url("/"))
    attempts = {"ev_…": "A token is one word", "ev_0": "That token is wrong"}
    for token, outcome in (attempts | {user.token: user.address}).items():
        page.get_by_label("Your token").fill(token)
        page.get_by_label("Stay signed in").check()
        visit.press("Open the console")
        visit.sees(outcome)
    assert page.evaluate("localStorage.token") == user.token
    visit.press("Sign out")
    visit.sees("Your token")
    assert user.token not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_polling_rests_in_a_hidden_tab_and_outlasts_an_outage(user, visit):
    page = visit.page
    page.clock.install()
    visit.sign_in(user)
    visit.sees(user.address)
    hide = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(hide, True)
    page.evaluate("() => { const f = fetch; self.calls = 0; fetch = (...a) => (calls++, f(...a)) }")
    page.clock.fast_forward(600_000)
    assert page.evaluate("calls") == 0

    visit.context.set_offline(True)
    page.evaluate(hide, False)
    expect(page.get_by_role("alert")).to_contain_text("can’t be reached")
    visit.context.set_offline(False)
    user.page(user.submit(subject="Back again"))
    page.clock.fast_forward(30_000)
    expect(visit.screen).to_contain_text("Back again")
    expect(page.get_by_role("alert", include_hidden=True)).to_be_empty()


def test_settings_explain_a_mistake_and_keep_a_change_made_elsewhere(user, visit):
    page = visit.page
    visit.sign_in(user)
    visit.go("Settings")
    expect(page.get_by_label("Digest times")).to_have_value("08:00, 17:00")
    user.set(mute=["shop.example.net"])
    page.get_by_role("radio", name="Auto").check()
    page.get_by_label("Digest times").fill("7:30 18:00")
    page.get_by_label("Quiet from").fill("22:00")
    visit.press("Save settings")
    visit.sees("Give both ends")
    page.get_by_label("Quiet until").fill("07:00")
    page.get_by_label("Time zone").fill("Europe/Atlantis")
    visit.press("Save settings")
    visit.sees("give a name like Europe/Madrid")
    page.get_by_label("Time zone").fill("Europe/Madrid")
    visit.press("Save settings")
    visit.sees("Saved.")
    expect(page.get_by_label("Never page")).to_have_value("shop.example.net")
    expected = {
        "mode": "auto",
        "timezone": "Europe/Madrid",
        "quiet_hours": ["22:00:00", "07:00:00"],
        "digest_times": ["07:30:00", "18:00:00"],
        "mute": ["shop.example.net"],
    }
    assert expected.items() <= user.get("/v1/settings").items()


def test_a_device_is_tested_and_removed_and_refusals_are_explained(embedded, receiver, visit):
    page, user = visit.page, add_user(embedded, receiver.url)
    page.on("dialog", lambda dialog: dialog.accept())
    visit.sign_in(user)
    visit.go("Settings")
    visit.press("Send a test page")
    visit.sees("The test page was delivered.")
    assert b"test page" in receiver.requests[0].body
    visit.press("Remove")
    visit.sees("No device yet")
    assert user.get("/v1/devices") == []

    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    page.get_by_role("combobox", name="Kind").select_option("webhook")
    port = receiver.url.rpartition(":")[2]
    typed = {"Server": "127.0.0.1", "Port": port, "User name": "u", "App password": "p"}
    for label, value in (typed | {"URL": receiver.url}).items():
        page.get_by_label(label, exact=True).fill(value)
    for form, button in (("#new-device", "Add device"), ("#new-account", "Watch account")):
        visit.press(button)
        expect(page.locator(f"{form} output")).to_contain_text("private or loopback")


def test_a_mail_account_that_has_stopped_working_says_why(user, visit):
    account = {"id": "1", "host": "imap.example.org", "port": 993, "username": "ana", "checked": 1}
    broken = account | {"problem": "the password was refused"}
    visit.page.route("**/v1/mail-accounts", lambda route: route.fulfill(json=[broken]))
    visit.sign_in(user)
    visit.go("Settings")
    health = re.compile("ana at imap.example.org.*Not working since .*the password was refused")
    expect(visit.page.locator("#accounts")).to_contain_text(health)


def examples(*subjects):
    files = (f"From: a@example.net\nSubject: {one}\n\n{one}\n".encode() for one in subjects)
    return [{"name": "a.eml", "mimeType": "message/rfc822", "buffer": file} for file in files]


def test_filters_are_learned_ordered_shared_and_removed(user, embedded, visit):
    page = visit.page
    page.on("dialog", lambda dialog: dialog.accept())
    visit.sign_in(user)
    visit.go("Filters")
    visit.sees("No filters yet.")
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    topics = ("birds", "rivers", "maps", "clocks", "bridges", "bread")
    page.locator("#new-filter").get_by_label("Name").fill("<b>Talks</b>")
    talks = examples(*(f"Seminar: a speaker on {topic}" for topic in topics))
    page.get_by_label("Mail of that kind").set_input_files(talks)
    page.get_by_label("Other mail").set_input_files(examples(*(f"Buy {one}" for one in topics)))
    visit.press("Learn filter")
    rows = page.locator("#filter-list > li")
    expect(rows).to_contain_text(re.compile("<b>Talks</b>.*seminar"))

    with page.expect_response("**/retraining") as retrained:
        visit.press("Retrain")
    assert retrained.value.ok
    expect(rows.locator("output")).not_to_have_attribute("data-state", "busy")

    with page.expect_download() as download:
        visit.press("Export")
    file = json.dumps(json.loads(download.value.path().read_text()) | {"name": "Copy"}).encode()
    for content, outcome in ((b"nonsense", "not a filter file"), (file, "Added Copy.")):
        chosen = {"name": "f.json", "mimeType": "application/json", "buffer": content}
        page.get_by_label("Filter file").set_input_files(chosen)
        visit.press("Import filter")
        visit.sees(outcome)

    visit.press("Up", rows.nth(1))
    expect(rows.first).to_contain_text("Imported")
    # All before the first is answered, as a quick hand would: none of the three may be lost.
    rows.first.locator("form").evaluate("""({elements}) => {
        elements.action.value = "never";
        elements.action.dispatchEvent(new Event("change", {bubbles: true}));
        elements.may_silence.click();
        elements.published.click();
    }""")
    expect(rows.first.get_by_label("Published")).to_have_attribute("checked", "")  # once redrawn
    expected = {"name": "Copy", "action": "never", "may_silence": True, "published": True}
    assert expected.items() <= user.get("/v1/filters")[0].items()
    visit.press("Remove", rows.nth(1))
    expect(rows).to_have_count(1)

    visit.sign_in(other := add_user(embedded))
    visit.sees(other.address)
    visit.go("Filters")
    visit.press("Adopt", page.locator("#published > li", has_text=user.name))
    expect(rows).to_contain_text("Adopted")


def test_files_carry_the_policy_and_are_revalidated(embedded):
    for path in ("/", "/console/main.js", "/console/page.css", "/console/icon.svg"):
        first = embedded.http.get(embedded.url(path)).raise_for_status()
        assert "default-src 'none'" in first.headers["content-security-policy"]
        again = embedded.http.get(first.url, headers={"If-None-Match": first.headers["etag"]})
        assert again.status_code == 304
    assert embedded.http.get(embedded.url("/console/__init__.py")).status_code == 404
