"""`emailvalet evaluate`: the first paper's experiment on anyone's mailbox."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emailvalet.cli.options import Json, show_all
from emailvalet.cli.progress import progress
from emailvalet.cli.replay import warn_of
from emailvalet.failure import Failure
from emailvalet.learning import INCREMENTAL

if TYPE_CHECKING:
    from collections.abc import Iterable

    from emailvalet.learning.evaluation import Result, Split
    from emailvalet.schemas.events import MailArrived
    from emailvalet.schemas.profile import Profile
    from emailvalet.services.classifier.valet import Valet

PAPER = (*INCREMENTAL, "ripper")
LEARNERS = (*PAPER, "valet")


def evaluate(
    inbox: Annotated[Path, typer.Argument(metavar="INBOX", help="The mail that you received.")],
    sent: Annotated[Path, typer.Option(metavar="MAILBOX", help="The mail that you sent.")],
    me: Annotated[list[str], typer.Option(metavar="ADDRESS", help="Yours. It may repeat.")],
    learner: Annotated[
        list[str] | None, typer.Option(metavar="L", help=f"{', '.join(LEARNERS)} [default: all]")
    ] = None,
    timezone: Annotated[str, typer.Option(help="Yours, such as Europe/Paris.")] = "UTC",
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also run without the body and the date.")
    ] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a web page and CSV files, with the ablations."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare learners on your own mail. A message counts as wanted if you replied to it."""
    from emailvalet.cli import evaluation_page, evaluation_tables
    from emailvalet.learning import evaluation
    from emailvalet.mail.mailbox import History
    from emailvalet.schemas.profile import Profile
    from emailvalet.services.classifier.valet import Valet

    chosen = list(dict.fromkeys(learner or LEARNERS))
    if unknown := [name for name in chosen if name not in LEARNERS]:
        raise Failure(f"there is no learner {unknown[0]!r}; choose from {', '.join(LEARNERS)}")
    profile = Profile.model_validate({"addresses": me, "timezone": timezone})
    if report:
        report.mkdir(parents=True, exist_ok=True)  # a bad path should fail before the work
    with History(inbox, sent, profile.addresses) as history:
        split = evaluation.prepare(progress(history, "Reading"), profile.timezone)
        warn_of(history.bad, history.likely_owner)
        results = {
            name: judge_valet(Valet(), history, profile, split)
            if name == "valet"
            else evaluation.run(name, split)
            for name in progress(chosen, "Learning")
        }
    ablated = _ablate(split, results) if ablations or report else {}
    findings = evaluation_tables.Findings(split, results, ablated)
    if report:
        evaluation_page.write(findings, report)
    if as_json:
        print(json.dumps(findings.facts()))
        return
    for table in findings.tables():
        print(f"\n{table.title}")
        show_all(table.name, table.rows, as_json=False)


def _ablate(split: "Split", results: dict[str, "Result"]) -> dict[str, dict[str, "Result"]]:
    from emailvalet.learning.evaluation import ABLATIONS, ablate, run

    whole, *others = ABLATIONS
    found = {name: {whole: result} for name, result in results.items() if name in PAPER}
    for ablation in progress(others, "Ablations"):
        reduced = ablate(split, ablation)
        for name, own in found.items():
            own[ablation] = run(name, reduced)
    return found


def judge_valet(
    valet: "Valet", history: "Iterable[MailArrived]", profile: "Profile", split: "Split"
) -> "Result":
    """The live classifier, which gets no label after the freeze but still follows the threads."""
    from emailvalet.cli.rehearsal import rehearse
    from emailvalet.learning.evaluation import judge
    from emailvalet.learning.valet.reading import read_all
    from emailvalet.services.feedback.ledger import Ledger

    events = rehearse(read_all(history, profile), valet, Ledger(), profile, split.frozen_at)
    scores = {event.id: event.score for event in events if event.type == "message-scored"}
    return judge([scores[mail.id] for mail in split.judged], split.wanted)
