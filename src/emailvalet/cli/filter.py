"""`emailvalet filter`: learn, judge and read filter files, with no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emailvalet.cli.options import Json, group, show
from emailvalet.cli.progress import progress
from emailvalet.cli.replay import warn_of
from emailvalet.failure import Failure
from emailvalet.learning.filters import LEARNERS

if TYPE_CHECKING:
    from emailvalet.learning.filters.examples import Labelled
    from emailvalet.schemas.filter import Filter

commands = group("Learn a category of mail as a file that others can read and use.")

File = Annotated[Path, typer.Argument(metavar="FILE", help="A filter file.", show_default=False)]
Match = Annotated[Path, typer.Option(metavar="MAILBOX", help="Mail that is in the category.")]
Other = Annotated[Path, typer.Option(metavar="MAILBOX", help="Mail that is not.")]


@commands.command()
def train(
    match: Match,
    other: Other,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the filter.")],
    learner: Annotated[str, typer.Option(metavar="L", help=", ".join(LEARNERS))] = "valet",
    name: Annotated[str | None, typer.Option(help="[default: the name of FILE]")] = None,
    tree_words: Annotated[
        int, typer.Option(min=1, max=200, metavar="K", help="How many words C4.5 may use.")
    ] = 100,
) -> None:
    """Learn a filter from two mailboxes."""
    from emailvalet.learning.filters import training

    if out.resolve() in (match.resolve(), other.resolve()):
        raise Failure("--out names one of the mailboxes, which it would overwrite")
    labelled = read_labelled(match, other)
    learned = training.train(labelled, out.stem if name is None else name, learner, tree_words)
    out.write_bytes(learned.to_file())
    print(f"Learned from {len(labelled):,} messages. See what it holds before you share it:")
    print(f"  emailvalet filter show {out}")


@commands.command()
def test(file: File, match: Match, other: Other, as_json: Json = False) -> None:
    """Count a filter's mistakes on two mailboxes."""
    from emailvalet.learning.filters.transfer import mistakes

    judged, labelled = read_filter(file), read_labelled(match, other)
    if not labelled:
        raise Failure("both mailboxes are empty, so there is nothing to test on")
    wrong = mistakes(judged, labelled)
    matches = sum(is_match for _, is_match in labelled)
    facts = {
        "error": round(float(wrong.mean()), 4),
        "matches": matches,
        "missed": int(wrong[:matches].sum()),
        "others": len(labelled) - matches,
        "false_alarms": int(wrong[matches:].sum()),
    }
    show(facts, as_json)


@commands.command("show")
def show_file(file: File) -> None:
    """Say what a filter looks for, with every word that its file holds."""
    import textwrap

    from emailvalet.learning.filters.describing import describe

    for line in describe(read_filter(file)):
        print(textwrap.fill(line, 100, subsequent_indent="   "))


@commands.command()
def experiment(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder for each user, with match and other.")
    ],
    as_json: Json = False,
) -> None:
    """Run the second paper's transfer and retraining experiments.

    Each user's folder holds two mailboxes, such as match.mbox and other.mbox.
    """
    from emailvalet.cli.transfer_report import report

    users = {
        "".join(filter(str.isprintable, user.name)): read_labelled(
            _mailbox(user, "match"), _mailbox(user, "other")
        )
        for user in sorted(folder.iterdir())
        if user.is_dir() and not user.name.startswith((".", "__"))
    }
    report(users, as_json)


def _mailbox(user: Path, kind: str) -> Path:
    found = [path for path in sorted(user.iterdir()) if path.name.lower().split(".")[0] == kind]
    if not found:
        raise Failure(f"{user} holds no mailbox named {kind} or {kind}.mbox")
    return found[0]


def read_filter(path: Path) -> "Filter":
    from emailvalet.schemas.filter import MAX_FILE_BYTES, Filter

    with path.open("rb") as file:
        return Filter.from_file(file.read(MAX_FILE_BYTES + 1))


def read_labelled(match: Path, other: Path) -> "Labelled":
    """The matches come first."""
    from emailvalet.learning.filters.examples import Example
    from emailvalet.mail.mailbox import Mailbox

    labelled = []
    for path, is_match in ((match, True), (other, False)):
        with Mailbox(path) as box:
            labelled += [(Example.of(mail), is_match) for _, _, mail in progress(box, "Reading")]
            warn_of(box.bad)
    return labelled
