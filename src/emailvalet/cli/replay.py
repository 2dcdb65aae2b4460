"""`emailvalet replay`: what the valet would have paged, had it been there."""

import csv
import json
import math
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from emailvalet.cli.options import Json
from emailvalet.cli.progress import progress
from emailvalet.failure import Failure

if TYPE_CHECKING:
    from emailvalet.cli.reader import Reader
    from emailvalet.mail.mailbox import BadMessage
    from emailvalet.schemas.profile import Profile

BUDGETS = (1, 2, 5, 10, 20, 50)
BAD_SHOWN = 5
_FORMULA_STARTS = ("=", "+", "-", "@")


class Outcome(NamedTuple):
    id: str
    at: float
    cost: float  # the least budget that would have forwarded it


def replay(
    inbox: Annotated[
        Path, typer.Argument(metavar="INBOX", help="An mbox, a Maildir or a folder of .eml files.")
    ],
    sent: Annotated[
        Path, typer.Option(metavar="MAILBOX", help="Your sent mail, or INBOX if it holds both.")
    ],
    me: Annotated[list[str], typer.Option(metavar="ADDRESS", help="Your address. May repeat.")],
    learner: Annotated[
        str, typer.Option(metavar="NAME", help="valet, winnow, naive-bayes, tfidf or prtfidf.")
    ] = "valet",
    pages_per_day: Annotated[
        float, typer.Option(metavar="N", help="The budget behind the actions in --scores.")
    ] = 10,
    scores: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write message_id,score,action as CSV.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a mailbox through the live logic, and report what would have been paged."""
    from emailvalet.cli.reader import Reader
    from emailvalet.mail.mailbox import History
    from emailvalet.schemas.profile import Profile

    settings = {"addresses": me, "learner": learner, "pages_per_day": pages_per_day}
    profile = Profile.model_validate(settings | {"mode": "auto"})
    if scores and scores.exists() and any(map(scores.samefile, filter(Path.exists, (inbox, sent)))):
        raise Failure(f"--scores would overwrite the mailbox {scores}")
    with Reader(partial(History, inbox, sent, profile.addresses), profile) as reader:
        outcomes, replied, written = _run(reader, profile, scores)
    warn_of(reader.bad, reader.likely_owner)
    if not outcomes:
        raise Failure(f"{inbox} holds no readable mail that you received")
    report = _report(outcomes, replied, sorted({*BUDGETS, pages_per_day}))
    report |= {"sent": written, "unreadable": len(reader.bad), "learner": learner}
    print(json.dumps(report) if as_json else _in_words(report))


def warn_of(bad: "Sequence[BadMessage]", likely_owner: str | None = None) -> None:
    if likely_owner:
        doubt = "none of the sent mail is from the address given, which makes the results poor"
        print(f"emailvalet: {doubt}; the most is from {likely_owner}", file=sys.stderr)
    for message in bad[:BAD_SHOWN]:
        where = f"message {message.number} of {message.mailbox}"
        print(f"emailvalet: skipped {where}: {message.cause}", file=sys.stderr)
    if len(bad) > BAD_SHOWN:
        print(f"emailvalet: skipped {len(bad) - BAD_SHOWN:,} more", file=sys.stderr)


def _run(
    reader: "Reader", profile: "Profile", scores: Path | None
) -> tuple[list[Outcome], set[str], int]:
    """Each decision, the ids of the mail that got a reply, and how much the user sent."""
    from emailvalet.cli.rehearsal import rehearse
    from emailvalet.services.classifier.valet import Valet
    from emailvalet.services.feedback.ledger import Ledger

    valet, outcomes, replied, written = Valet(), [], set(), 0
    history = progress(reader, "Replaying", reader.size)
    with scores.open("w", encoding="utf-8", newline="") if scores else nullcontext() as file:
        if table := file and csv.writer(file):
            table.writerow(("message_id", "score", "action"))
        for event in rehearse(history, valet, Ledger(), profile):
            if event.type == "message-scored":
                outcomes.append(Outcome(event.id, event.at, valet.budget.cost()))
                if table:
                    table.writerow((_as_text(event.message.message_id), event.score, event.action))
            elif event.type == "user-wrote":
                replied.update(event.replied_to)
                written += 1
    return outcomes, replied, written


def _as_text(message_id: str) -> str:
    """Its own angle brackets keep a spreadsheet from running an id as a formula."""
    return f"<{message_id}>" if message_id.startswith(_FORMULA_STARTS) else message_id


def _report(outcomes: list[Outcome], replied: set[str], budgets: list[float]) -> dict[str, Any]:
    days = max(math.ceil((outcomes[-1].at - outcomes[0].at) / 86400), 1)
    rows = []
    for budget in budgets:
        paged = [outcome.id for outcome in outcomes if outcome.cost < budget]
        caught = len(replied.intersection(paged))
        rows.append(
            {
                "budget": budget,
                "pages_per_day": round(len(paged) / days, 2),
                "caught": round(caught / len(replied), 4) if replied else None,
                "precision": round(caught / len(paged), 4) if replied and paged else None,
            }
        )
    return {"received": len(outcomes), "replied": len(replied), "days": days, "budgets": rows}


def _in_words(report: dict[str, Any]) -> str:
    lines = [
        "Received: {received:,}   Replied to: {replied:,}   Sent: {sent:,}   "
        "Unreadable: {unreadable:,}   Days: {days:,}".format(**report),
        "",
        "Budget  Pages a day  Replied mail caught  Pages you replied to",
    ]
    for row in report["budgets"]:
        caught, precision = (
            "-" if share is None else f"{share:.0%}" for share in (row["caught"], row["precision"])
        )
        lines.append(
            f"{row['budget']:6g}  {row['pages_per_day']:11.1f}  {caught:>19}  {precision:>20}"
        )
    if not report["replied"]:
        lines.append("\nNo sent mail answers this inbox. Check that --sent covers the same period.")
    return "\n".join(lines)
