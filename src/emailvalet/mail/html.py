"""The text of an HTML body, as a reader would see it."""

import re

import turbohtml

_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|mso-hide\s*:\s*all", re.I)
# Marks for the ends of a quote, since plain text has no nesting.
_OPEN, _CLOSE = "\x02", "\x03"


def to_text(html: str) -> str:
    """Quoted lines start with ">", as in plain mail. `html` must hold no control characters."""
    page = turbohtml.parse(html)
    page.remove("head, [hidden]")
    for element in page.select("[style]"):
        if _HIDDEN.search(element.attr("style") or ""):
            element.extract()
    # Mail uses tables for layout, and columns padded to line up make no sense on a small screen.
    for element in page.select("table, tbody, thead, tfoot, tr"):
        element.tag = "div"
    for cell in page.select("td, th"):
        cell.tag = "span"
        cell.append(turbohtml.Text(" "))
    for quote in page.select("blockquote"):
        quote.tag = "div"
        quote.insert(0, turbohtml.Text(_OPEN))
        quote.append(turbohtml.Text(_CLOSE))

    lines = []
    depth = 0
    for line in page.to_text().split("\n"):
        depth += line.count(_OPEN)
        words = line.replace(_OPEN, "").replace(_CLOSE, "").strip()
        lines.append(f"> {words}" if words and depth > 0 else words)
        depth -= line.count(_CLOSE)
    return "\n".join(lines)
