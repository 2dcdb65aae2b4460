"""The report of `evaluate`: one page that needs no other file, and its numbers as CSV."""

import csv
from collections.abc import Mapping
from html import escape
from itertools import pairwise
from pathlib import Path

from emailvalet.cli.evaluation_tables import Findings, Row, Table
from emailvalet.learning import curves
from emailvalet.learning.evaluation import Result

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.15rem; margin: 2rem 0 .4rem }
section { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #ccc; text-align: right }
th:first-child, td:first-child { text-align: left }
figure { margin: 0 1rem 1rem 0; display: inline-block; width: min(100%, 28rem) }
main > figure { width: min(100%, 44rem) } figcaption { font-weight: 600 }
svg text { font-size: 12px } pre { white-space: pre-wrap; overflow-wrap: anywhere }
"""
_NOTES = {
    "break-even": "The break-even point is the mean of the recall and precision beside it. For "
    "RIPPER and Winnow that is the last point of the pruned curve before it crosses the diagonal, "
    "as in the paper. “Closest” takes the point nearest the diagonal for every learner. "
    "Forwarding everything has no threshold to move, so it counts as its precision.",
    "ablations": "How many learners had this curve above, or below, their other three: clearly "
    "(at nine in ten recalls) or generally (at most recalls).",
}


def write(findings: Findings, folder: Path) -> None:
    (folder / "index.html").write_text(_page(findings), encoding="utf-8")
    for table in [*findings.tables(), Table("curves", "", findings.curve_points())]:
        with (folder / f"{table.name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, table.rows[0])
            writer.writeheader()
            writer.writerows(table.rows)


def _page(findings: Findings) -> str:
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>EmailValet evaluation</title><style>{_STYLE}</style><main>",
        "<h1>Which learner predicts the mail you answer?</h1>",
        "<p>Each learner was trained on the first two thirds of the mailbox, frozen, and judged "
        "on the last third. Recall is the share of answered mail that it would forward. "
        "Precision is the share of forwarded mail that you answered.</p>",
        _chart("Precision and recall", findings.results, findings.base_rate),
        *map(_table, findings.tables()),
    ]
    if findings.ablated:
        charts = (_chart(name, own, findings.base_rate) for name, own in findings.ablated.items())
        parts += ["<h2>Curves with and without the body and the date</h2><div>", *charts, "</div>"]
    if "ripper" in findings.results:
        rules = "\n".join(map(str, findings.results["ripper"].rules)) or "It found none."
        parts += [
            "<h2>RIPPER's rules at its break-even point</h2>",
            "<p>They quote words and addresses from the mailbox. The counts are from training.</p>",
            f"<pre>{escape(rules)}</pre>",
        ]
    return "\n".join([*parts, "</main></html>\n"])


def _table(table: Table) -> str:
    head = "".join(f"<th>{escape(name.replace('_', ' '))}</th>" for name in table.rows[0])
    note = f"<p>{_NOTES[table.name]}</p>" if table.name in _NOTES else ""
    body = "".join(map(_row, table.rows))
    return f"<h2>{table.title}</h2><section><table><tr>{head}</tr>{body}</table></section>{note}"


def _row(row: Row) -> str:
    cells = (f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in row.values())
    return "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>"


def _chart(title: str, results: Mapping[str, Result], base_rate: float) -> str:
    shapes = [
        *(_grid_lines(step / 5) for step in range(6)),
        '<text x="200" y="348" text-anchor="middle">Recall</text>',
        '<text transform="translate(12 160) rotate(-90)" text-anchor="middle">Precision</text>',
        f'<path d="M{_at(0, 0)} {_at(1, 1)}" stroke="#bbb"/>',
        '<g stroke="#444" stroke-dasharray="4">',
        f'<path d="M{_at(0, base_rate)} {_at(1, base_rate)}"/>',
        f"{_key(len(results), 'forward everything')}</g>",
    ]
    for number, (name, result) in enumerate(results.items()):
        # Steps, since a slope between two points would promise precision that nobody measured.
        curve = curves.prune(result.points)
        points = [_at(*curve[0])]
        points += [f"{_at(a.recall, b.precision)} {_at(*b)}" for a, b in pairwise(curve)]
        shapes += [
            f'<g stroke="{_COLOURS[number]}" stroke-width="2" stroke-linecap="round" fill="none">',
            f'<path d="M{" ".join(points)}"/>',
            f'<path d="M{_at(*result.break_even)}h0" stroke-width="6"/>',
            f"{_key(number, name)}</g>",
        ]
    picture = f'<svg viewBox="0 0 500 355" role="img" aria-label="{title}">{"".join(shapes)}</svg>'
    return f"<figure><figcaption>{title}</figcaption>{picture}</figure>"


def _at(recall: float, precision: float) -> str:
    return f"{50 + 300 * recall:.1f},{310 - 300 * precision:.1f}"


def _grid_lines(share: float) -> str:
    lines = f"M{_at(share, 0)} {_at(share, 1)} M{_at(0, share)} {_at(1, share)}"
    return (
        f'<path d="{lines}" stroke="#e6e6e6"/>'
        f'<text transform="translate({_at(share, -0.06)})" text-anchor="middle">{share:.0%}</text>'
        f'<text transform="translate({_at(-0.015, share - 0.013)})" text-anchor="end">'
        f"{share:.0%}</text>"
    )


def _key(number: int, name: str) -> str:
    y = 20 + 20 * number
    label = f'<text x="382" y="{y + 4}" stroke="none" fill="#000">{escape(name)}</text>'
    return f'<path d="M360,{y} h16"/>{label}'
