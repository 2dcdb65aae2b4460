"""The tables of docs/model.md. Each mailbox is judged with a prior that was built without it.

EMAILVALET_CORPUS=DIR python -m benchmarks.accuracy [--groups] [--tuning]

The first 5% of an inbox is dropped and the last third of the rest is judged. With --tuning that
third is cut off before anything reads it, and the last four fifths of what remains are judged.
"""

import math
import sys

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks import prior
from benchmarks.first_paper import table
from emailvalet.cli.rehearsal import rehearse
from emailvalet.learning.valet.prior import Prior
from emailvalet.learning.valet.reading import read_all
from emailvalet.schemas.profile import Profile
from emailvalet.services.classifier.valet import Valet
from emailvalet.services.feedback.ledger import Ledger
from tests.support.corpus import owner

FIGURES = ("Break-even", "Average precision", "AUC", "Calibration error")
GROUPS = {
    "Addressing": ("address.",),
    "Threads": ("answer.", "thread.", "crowd."),
    "The sender": ("sender.", "contact.", "stranger.", "manner."),
    "Kinds of mail and other recipients": ("kind.", "company."),
    "Word rates": ("subject.", "words."),
    "Wording": ("name.", "question.", "text."),
    "Form, series and bulk marks": ("form.", "series.", "bulk."),
    "Activity": ("activity.", "time.", "usual."),
}


class Box:
    def __init__(self, name, is_tuning):
        self.history = prior.read(name)
        self.profile = Profile(addresses=owner(name))
        self.users = list(prior.lessons(self.history, owner(name)))
        size = len(self.users[0].at)
        split = size // 20 + (size - size // 20) * 2 // 3
        self.judged = slice(split // 5, split) if is_tuning else slice(split, size)
        if is_tuning:
            end = self.users[0].at[split]
            self.users = [user.before(end) for user in self.users if user.at[0] < end]

    def replayed(self, shared, history=None, frozen_at=math.inf):
        readings = read_all(history or self.history, self.profile)
        events = rehearse(readings, Valet(shared), Ledger(), self.profile, frozen_at)
        return self.figures([event.score for event in events if event.type == "message-scored"])

    def by_prior_alone(self, shared):
        user = self.users[0]
        odds = [shared.weigh(dict(zip(user.names, row, strict=True)))[0] for row in user.features]
        return self.figures(1 / (1 + np.exp(-np.array(odds))))

    def figures(self, scores):
        wanted, scores = self.users[0].wanted[self.judged], np.array(scores)[self.judged]
        excess_by_tenth = np.bincount((10 * scores).astype(int), scores - wanted)
        return (
            wanted[np.argsort(-scores, kind="stable")[: wanted.sum()]].mean(),
            average_precision_score(wanted, scores),
            roc_auc_score(wanted, scores),
            np.abs(excess_by_tenth).sum() / len(scores),
        )


def priors(boxes, without=()):
    for box in boxes:
        others = [user for other in boxes if other is not box for user in other.users]
        yield box, Prior(**prior.train(others, without))


def show(head, rows):
    cells = [[name, *(f"{figure:.3f}" for figure in figures)] for name, figures in rows.items()]
    table([head, *FIGURES], cells)


def main(options):
    boxes = {name: Box(name, "--tuning" in options) for name in prior.mailboxes()}
    pairs = list(priors(boxes.values()))
    each = {name: box.replayed(shared) for name, (box, shared) in zip(boxes, pairs, strict=True)}
    show("Mailbox", each | {"Mean": np.mean(list(each.values()), axis=0)})
    ways = {
        "The prior alone": Box.by_prior_alone,
        "No labels": lambda box, shared: box.replayed(shared, frozen_at=-math.inf),
        "No labels, no sent mail": lambda box, p: box.replayed(p, prior.received(box.history)),
    }
    show("Method", {name: np.mean([way(*p) for p in pairs], axis=0) for name, way in ways.items()})
    if "--groups" in options:
        rows = {
            name: np.mean([box.by_prior_alone(p) for box, p in priors(boxes.values(), group)], 0)
            for name, group in GROUPS.items()
        }
        show("The prior without", rows)


if __name__ == "__main__":
    main(sys.argv[1:])
