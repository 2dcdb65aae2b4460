"""All mail here is invented."""

import base64
import unicodedata
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emailvalet.mail import limits
from emailvalet.mail.parse import Unreadable, parse, parse_headers
from emailvalet.schemas.message import Message

CLEAN = b"From: Ana <ana@example.net>\nTo: me@example.org\nSubject: Lunch\n\nAt noon?\n"


def with_headers(headers, body=b"text"):
    return parse(headers + b"\nMessage-ID: <1@example.net>\n\n" + body)


def nested(depth):
    opening = b"".join(
        b"Content-Type: multipart/mixed; boundary=b%d.\n\n--b%d.\n" % (n, n) for n in range(depth)
    )
    closing = b"".join(b"\n--b%d.--\n" % n for n in reversed(range(depth)))
    return b"From: a@example.net\n" + opening + b"\ndeep" + closing


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + CLEAN,
        b"\n\n" + CLEAN,
        b"From ana@example.net Sat Jan  2 09:00:00 2027\n" + CLEAN,
        CLEAN.replace(b"Subject", b"SUBJECT").replace(b"From", b"from"),
        CLEAN.rstrip(),
        CLEAN.replace(b"\n\n", b"\n"),
    ],
)
def test_a_message_as_people_save_it_reads_like_a_clean_one(saved):
    assert parse(saved) == parse(CLEAN)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (b'"Ruiz, Ana" <a@x.example>, b@x.example', [("Ruiz, Ana", "a@"), ("", "b@")]),
        (b"Ruiz, Ana <a@x.example>", [("Ruiz, Ana", "a@")]),
        (b"=?utf-8?q?Ruiz=2C_Zo=C3=AB?= <a@x.example>", [("Ruiz, Zoë", "a@")]),
        (b"a@x.example, <>, @@, b@x.example", [("", "a@"), ("", "b@")]),
        (b"team: a@x.example;, b@x.example", [("", "a@"), ("", "b@")]),
        (b"undisclosed-recipients:;", []),
        (b"a@x.example (Ana)", [("Ana", "a@")]),
        (b"a@x.example; b@x.example", [("", "a@"), ("", "b@")]),
        (b'"<b@x.example>" <a@x.example>', [("<b@x.example>", "a@")]),
        (b"Ana O'Neil <o'neil@x.example>", [("Ana O'Neil", "o'neil@")]),
        (b"Ana <a@x.example, b@x.example", [("", "a@"), ("", "b@")]),
        ("Zoë <zoë@x.example>".encode(), [("Zoë", "zoë@")]),
        ("Voilà <a@x.example>".encode(), [("Voilà", "a@")]),
        ("<voilà@x.example>".encode(), [("", "voilà@")]),
    ],
)
def test_address_lists(header, expected):
    found = with_headers(b"To: " + header).to
    assert [(one.name, one.address.removesuffix("x.example")) for one in found] == expected


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (b"=?iso-8859-1?q?caf=E9?= au lait", "café au lait"),
        (b"=?utf-8?b?Y2Fmw6k?=", "café"),
        (b"=?utf-8?q?caf=C3?=\n =?utf-8?q?=A9?=", "café"),
        (b"=?utf-8?q?folded,\n _inside?= a word", "folded, inside a word"),
        (b"=?ks_c_5601-1987?b?vsiz5w==?=", "안녕"),
        (b"=?no-such-charset?q?plain?=", "plain"),
        ("café =?utf-8?q?cr=C3=A8me?=".encode(), "café crème"),
        ("voilà".encode(), "voilà"),
        ("voilà =?utf-8?q?x?= voilà".encode(), "voilà x voilà"),
        (b"caf\xe9 cr\xe8me", "café crème"),
        (b"=?utf-8?q?one=0D=0ABcc:_two=00?=", "one Bcc: two"),
    ],
)
def test_subjects(header, expected):
    assert with_headers(b"Subject: " + header).subject == expected


@pytest.mark.parametrize(
    ("charset", "text"),
    [
        ("utf-8", "שלום 👩‍👩‍👧"),
        ("iso-8859-1", "Grüße"),
        ("windows-1251", "Привет"),
        ("koi8-r", "Привет"),
        ("shift_jis", "こんにちは"),
        ("iso-2022-jp", "こんにちは"),
        ("gb2312", "你好"),
        ("big5", "你好"),
        ("euc-kr", "안녕"),
        ("utf-16", "Grüße"),
    ],
)
def test_charsets(charset, text):
    kind = f'Content-Type: text/plain; charset="{charset}"\nContent-Transfer-Encoding: base64'
    assert with_headers(kind.encode(), base64.b64encode(text.encode(charset))).text == text


def test_undeclared_text_is_still_read():
    assert with_headers(b"To: a@example.org", "Grüße".encode()).text == "Grüße"


def test_base64_without_its_padding_is_read():
    assert with_headers(b"Content-Transfer-Encoding: base64", b"aGk").text == "hi"


def test_a_multipart_whose_boundary_never_comes_shows_its_body():
    assert with_headers(b"Content-Type: multipart/mixed; boundary=x", b"hello").text == "hello"


def test_the_colours_of_a_terminal_leave_nothing_behind():
    assert with_headers(b"To: a@example.org", b"\x1b[1;32mOK\x1b[0m").text == "OK"


def test_a_bad_date_is_no_date():
    assert with_headers(b"Date: the day before yesterday").date is None
    assert with_headers(b"Date: 2 Jan 2027 09:00 +0100").date.isoformat().endswith("+01:00")


def test_html_is_read_as_a_person_sees_it():
    html = (
        b"<head><title>no</title><style>p{}</style></head><div style='DISPLAY: none'>preview</div>"
        b"<table><tr><td>Total</td><td>5 &euro;</td></tr></table><p>a<b>b</b></p><script>x</script>"
        b"<div>On Monday, Ana wrote:</div><blockquote>old<br>words</blockquote>"
    )
    message = with_headers(b"Content-Type: text/html", html)
    assert message.text.split("\n") == ["Total 5 €", "", "ab"]
    assert message.quoted.split() == ["On", "Monday,", "Ana", "wrote:", ">", "old", ">", "words"]


def build(plain="plain"):
    mail = EmailMessage()
    mail["From"] = "ana@example.net"
    mail.set_content(plain)
    return mail


@pytest.mark.parametrize(("plain", "shown"), [("plain", "plain"), (" ", "rich")])
def test_plain_text_is_preferred_unless_blank(plain, shown):
    mail = build(plain)
    mail.add_alternative("<p>rich</p>", subtype="html")
    assert parse(bytes(mail)).body == shown


def test_files_are_named_but_signatures_and_inline_pictures_are_not():
    mail = build()
    mail.add_attachment(b"%PDF", "application", "pdf", filename="informe año.pdf")
    mail.add_attachment("notes", filename="notes.txt")
    mail.add_attachment(b"sig", "application", "pgp-signature", filename="signature.asc")
    mail.add_attachment(b"png", "image", "png", disposition="inline", cid="<logo>")
    message = parse(bytes(mail))
    assert [file.name for file in message.attachments] == ["informe año.pdf", "notes.txt"]
    assert message.body == "plain"


def test_a_forwarded_message_is_read_with_its_sender_and_subject():
    inner = build("inner text")
    inner["Subject"] = "Inner subject"
    mail = build("see below")
    mail.add_attachment(inner)
    words = " ".join(parse(bytes(mail)).text.split())
    assert words == "see below Forwarded from ana@example.net: Inner subject inner text"


def test_an_invitation_says_what_when_and_where():
    calendar = (
        b"BEGIN:VCALENDAR\r\nMETHOD:REQUEST\r\nBEGIN:VTIMEZONE\r\nDTSTART:16010101T030000\r\n"
        b"END:VTIMEZONE\r\nBEGIN:VEVENT\r\nDTSTART;TZID=Europe/Madrid:20270108T130000\r\n"
        b"SUMMARY;LANGUAGE=en:Lunch\\, at la\r\n st\r\nLOCATION:Canteen\r\nEND:VEVENT\r\n"
    )
    message = with_headers(b"Content-Type: text/calendar; charset=utf-8", calendar)
    assert message.text.split("\n") == [
        "Invitation: Lunch, at last",
        "When: Fri 08 Jan 2027 13:00 Europe/Madrid",
        "Where: Canteen",
    ]


def test_long_text_is_cut_between_characters_and_marked():
    message = with_headers(b"To: a@example.org", b"x" + "é".encode() * 200_000)
    assert message.cut and message.text == "x" + "é" * (limits.MAX_TEXT_BYTES // 2 - 1)
    assert not with_headers(b"To: a@example.org", b"x" * limits.MAX_TEXT_BYTES).cut


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "not a mail message"),
        (b"just some words", "not a mail message"),
        (CLEAN.replace(b"\n", b""), "line ends"),
        (nested(51), "50 deep"),
        (nested(300), "50 deep"),
        (b"To: " + b"a" * 2_000_000, "headers are larger"),
        (CLEAN + b"\n" * 2_000_000, "lines"),
        (CLEAN + b"--x\n" * 200_000, "boundaries"),
    ],
    ids=range(8),
)
def test_refusals_name_their_cause(raw, cause):
    with pytest.raises(Unreadable, match=cause):
        parse(raw)


def test_the_deepest_allowed_part_is_read():
    assert parse(nested(50)).text == "deep"


def test_what_cannot_be_read_still_gives_its_headers():
    message = parse_headers(nested(300), "it is too deep")
    assert (message.sender.address, "too deep" in message.text) == ("a@example.net", True)


PIECES = st.sampled_from(
    b'\n \r\n \n\n From: To: Subject: Date: References: Content-Type: < > " ( ) , ; : @ \\ =? ?= '
    b"utf-8?q? utf-16?b? =C3 \xff \x00 \x1b text/html text/calendar message/rfc822 --b "
    b"multipart/alternative;boundary=b ;charset=utf-7 <blockquote> &#0; &#xD800; &#2; "
    b"Content-Transfer-Encoding:base64 BEGIN:VEVENT DTSTART:9 a".split(b" ")
)


@given(st.lists(PIECES | st.binary(max_size=5), max_size=60))
def test_any_bytes_are_refused_or_give_a_clean_message_that_survives_json(pieces):
    try:
        message = parse(b"From: " + b"".join(pieces))
    except Unreadable:
        return
    assert Message.model_validate_json(message.model_dump_json()) == message
    one_line = message.subject + message.sender.name + message.sender.address
    assert all(unicodedata.category(char) != "Cc" for char in one_line)
    assert all(unicodedata.category(char) != "Cc" for char in message.body if char not in "\n\t")
