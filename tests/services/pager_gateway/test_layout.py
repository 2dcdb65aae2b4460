"""All mail here is invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wcwidth import iter_graphemes, wcswidth

from emailvalet.mail.parse import Unreadable, assemble, parse
from emailvalet.schemas.message import Address, Attachment, Message
from emailvalet.services.pager_gateway import layout, prose
from emailvalet.services.pager_gateway.screen import Screen
from tests.support.corpus import corpus

PAGER = Screen()
ANA = Address(name="Ana Ruiz", address="ana@example.net")
# 3GPP TS 23.038, the default alphabet, less the escape.
GSM = set(
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)


def fits(text, screen):
    lines = text.split("\n")
    return len(lines) <= screen.rows and all(
        0 <= wcswidth(line) <= screen.columns for line in lines
    )


def read_through(screen, message, with_text=True):
    """Every screen that MORE gives."""
    sheets = [layout.first_page(screen, 12, message, with_text)]
    while sheets[-1].text.endswith(("M 12]", "R 12]", "M 12)", "R 12)")):
        sheets.append(layout.later_page(screen, 12, message, sheets[-1].position))
    return [sheet.text for sheet in sheets]


def page(text="", **fields):
    return read_through(PAGER, Message(**{"sender": ANA, "subject": "Hi", "text": text} | fields))


def test_a_short_message_is_one_page_without_a_footer():
    assert page("Lunch at noon?") == ["#12 Ana Ruiz\nHi\nLunch at noon?"]


def test_a_header_page_shows_no_text_and_says_how_to_get_it():
    message = Message(sender=ANA, subject="Hi", text="Lunch?")
    assert read_through(PAGER, message, with_text=False) == [
        "#12 Ana Ruiz\nHi\n[read: R 12]",
        "Lunch?\n[end of #12]",
    ]


def test_the_mailers_wrapping_is_undone_but_lists_keep_their_lines():
    text = "This line was wrapped by a mail program at about seventy\ncolumns.\n\n- one\n- two"
    assert page(text)[0].split("\n")[2:] == [
        "This line was wrapped by a",
        "mail program at about seventy",
        "columns.",
        "- one",
        "- two",
    ]


def test_new_text_comes_first_then_files_then_quotes():
    file = Attachment(name="menu.pdf", media_type="application/pdf", size=1)
    [text] = page("Yes.", quoted="> Lunch?", attachments=[file], cut=True)
    assert text.split("\n")[2:6] == [
        "Yes.",
        "[file: menu.pdf]",
        "> Lunch?",
        "[cut: the rest is too long]",
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("See https://www.example.org/a/b?c=d.", "See [example.org]."),
        ("(<HTTP://example.org:8080/x>)", "([example.org])"),
        ("https://bank.example@evil.example/", "[evil.example]"),
        ("Bo <mailto:bo@example.org>", "Bo"),
    ],
)
def test_urls_become_their_host(text, shown):
    assert page(text)[0].split("\n")[2] == shown


@pytest.mark.parametrize(
    ("subject", "shown"),
    [
        ("RE: AW: [Gardeners] Re: Roses", "Re: Roses"),
        ("[EXTERNAL] FW: [URGENT] Roses", "Fwd: [URGENT] Roses"),
        ("Reunion: Friday", "Reunion: Friday"),
        ("", "(no subject)"),
    ],
)
def test_subjects_are_cleaned(subject, shown):
    message = Message(subject=subject, headers={"list-id": "<gardeners.example.org>"})
    assert prose.subject(message) == shown


def test_wide_characters_take_two_cells_and_closing_marks_start_no_line():
    assert page("日" * 20)[0].split("\n")[2:] == ["日" * 15, "日" * 5]
    assert page("日" * 15 + "。")[0].split("\n")[2:] == ["日" * 14, "日。"]


GRAPHEMES = [
    "a",
    "word",
    " ",
    "\n",
    "日",
    "。",
    "👩‍👩‍👧",
    "🇪🇸",
    "e\u0301",
    "❤️",
    "שָׁ",
    "क्षि",
    "한",
    "x" * 40,
]
TEXTS = st.lists(st.sampled_from(GRAPHEMES), max_size=200).map("".join)
SCREENS = st.builds(Screen, st.integers(4, 10), st.integers(20, 40))


@given(SCREENS, TEXTS, TEXTS, st.booleans())
def test_reading_on_loses_no_text_and_splits_no_grapheme(screen, subject, text, with_text):
    subject = " ".join(["S", *subject.split()])
    screens = read_through(screen, Message(sender=ANA, subject=subject, text=text), with_text)
    assert all(fits(one, screen) and "12" in one for one in screens)
    lines = [line for one in screens for line in one.split("\n") if "12" not in line]
    shown = [
        grapheme for line in lines if line != "No more text." for grapheme in iter_graphemes(line)
    ]
    written = iter_graphemes(f"{subject} {text}")
    assert [one for one in shown if one.strip()] == [one for one in written if one.strip()]


@given(SCREENS, st.text(max_size=300), st.text(max_size=60))
def test_any_text_fits_any_screen(screen, text, name):
    header = name.encode().decode("latin-1")
    message = assemble({"from": header, "subject": header}, text, [])
    assert all(fits(one, screen) for one in read_through(screen, message))
    assert fits(layout.note(screen, message.subject * 9, "end").text, screen)


@given(st.text(max_size=400) | TEXTS)
def test_an_sms_keeps_to_gsm_7_and_two_segments(text):
    message = assemble({"from": "Zo\xc3\xab <z@example.net>", "subject": "[x]"}, text, [])
    for one in read_through(Screen(gsm=True), message):
        assert fits(one, PAGER) and set(one) <= GSM and len(one) <= 2 * 153


def test_every_sample_of_a_mail_format_gives_a_readable_page():
    samples = [*(folder := corpus() / "formats").rglob("*.eml"), *folder.rglob("msg_*.txt")]
    refused = []
    for sample in samples:
        try:
            screens = read_through(PAGER, parse(sample.read_bytes()))
        except Unreadable:
            refused.append(sample.name)
        else:
            assert all(fits(one, PAGER) for one in screens), sample
            assert "can't be shown" not in " ".join(screens[0].split()), sample
    assert len(samples) > 100
    assert refused == []


def test_characters_that_a_phone_lacks_never_pass_for_the_end_of_the_text():
    message = Message(sender=ANA, subject="Hi", text="\U000f0000\n" * 5000 + "the end")
    assert "the end" in read_through(Screen(gsm=True), message)[-1]
