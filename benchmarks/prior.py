"""Rebuild the shipped prior from every mailbox of the corpus.

EMAILVALET_CORPUS=DIR python -m benchmarks.prior

Seven owners are few to learn what holds for everyone. So the other people in their mail count as
users too: what they wrote is their sent mail, and what they answered was wanted.
"""

import json
from collections import Counter, defaultdict
from importlib.resources import files
from typing import NamedTuple

import lightgbm
import numpy as np

from emailvalet.cli.rehearsal import rehearse
from emailvalet.learning.valet.cues import author_of
from emailvalet.learning.valet.prior import MAX_LEAVES
from emailvalet.learning.valet.reading import read_all
from emailvalet.mail.mailbox import History
from emailvalet.schemas.profile import Profile
from emailvalet.services.classifier.valet import Valet
from emailvalet.services.feedback.ledger import Ledger
from tests.support.corpus import corpus, owner

REGULARS, CORRESPONDENTS = 8, 60  # for each mailbox
TREES = 320
SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.07,
    "num_leaves": MAX_LEAVES,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.25,
    "extra_trees": True,
    "monotone_constraints_method": "intermediate",
    "lambda_l2": 30,
    "max_bin": 31,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
# Wanting a message must never lower the score of others like it.
RATES = ("sender.", "company.", "kind.", "subject.", "words.", "usual.rate", "usual.trend")


class Lessons(NamedTuple):
    """One user's received mail."""

    names: list[str]
    features: np.ndarray
    wanted: np.ndarray
    at: np.ndarray
    weight: float

    def before(self, end):
        size = np.searchsorted(self.at, end)
        return self._replace(
            features=self.features[:size], wanted=self.wanted[:size], at=self.at[:size]
        )


class Recorder:
    """Takes the prior's place, so that the features are exactly those of the product."""

    def __init__(self):
        self.names, self.rows = [], []

    def weigh(self, features):
        self.names = self.names or list(features)
        self.rows.append(np.array(list(features.values()), np.float32))
        return -10.0, {}


def mailboxes():
    return sorted(path.parent.name for path in corpus().glob("*/owner.txt"))


def read(name):
    folder = corpus() / name
    with History(folder / "inbox.mbox", folder / "sent.mbox", owner(name)) as history:
        return list(history)


def replied(history):
    """For each received message, whether sent mail names it in In-Reply-To."""
    named = {mail.message.in_reply_to for mail in history if mail.folder == "sent"} - {""}
    return np.array([m.message.message_id in named for m in history if m.folder == "inbox"])


def received(history):
    return [mail for mail in history if mail.folder == "inbox"]


def lessons(history, addresses):
    """The owner's, also as if their sent mail were not connected, and then other people's."""
    yield _record(history, addresses, replied(history), 1)
    yield _record(received(history), addresses, replied(history), 0.3)
    is_list = 2 * sum("list-id" in mail.message.headers for mail in history) > len(history)
    authors = [author_of(m.message).key if m.folder == "inbox" else addresses[0] for m in history]
    for rank, aliases in enumerate(_repliers(history, authors, addresses)):
        whole = [
            mail.model_copy(update={"folder": "sent" if author in aliases else "inbox"})
            for mail, author in zip(history, authors, strict=True)
        ]
        if is_list and rank < REGULARS:
            yield _record(whole, aliases, replied(whole), 0.3)
        direct = [mail for mail in whole if mail.folder == "sent" or _is_for(mail, aliases)]
        if received(direct):
            yield _record(direct, aliases, replied(direct), 0.15 if is_list else 0.5)


def _repliers(history, authors, taken):
    """The addresses of each person who answered others, the busiest first."""
    by_id, by_name = {}, defaultdict(set)
    for mail, author in zip(history, authors, strict=True):
        by_id[mail.message.message_id] = author
        by_name[author_of(mail.message).name or author].add(author)
    replies = Counter(
        author
        for mail, author in zip(history, authors, strict=True)
        if by_id.get(mail.message.in_reply_to, author) != author
    )
    taken = set(taken)
    for author, _ in replies.most_common(CORRESPONDENTS):
        if author not in taken:
            aliases = set().union(*(same for same in by_name.values() if author in same)) - taken
            taken |= aliases
            yield sorted(aliases)


def _is_for(mail, addresses):
    return any(address.key in addresses for address in mail.message.to + mail.message.cc)


def _record(history, addresses, wanted, weight):
    recorder = Recorder()
    profile = Profile.model_construct(addresses=tuple(addresses))
    for _ in rehearse(read_all(history, profile), Valet(recorder), Ledger(), profile):
        pass
    at = np.array([mail.at for mail in received(history)])
    return Lessons(recorder.names, np.array(recorder.rows), wanted, at, weight)


def train(users, without=()):
    """The arguments of a `Prior`, which sees no feature whose name starts as one of `without`."""
    names = [name for name in users[0].names if not name.startswith(tuple(without))]
    columns = [users[0].names.index(name) for name in names]
    features, wanted, weights = map(np.concatenate, zip(*map(_sample, users), strict=True))
    settings = SETTINGS | {"monotone_constraints": list(map(_direction, names))}
    data = lightgbm.Dataset(features[:, columns], wanted, weight=weights)
    trees = lightgbm.train(settings, data, TREES).dump_model()["tree_info"]
    return {"features": names, "trees": [_tree(tree["tree_structure"])[0] for tree in trees]}


def _sample(user):
    """Most unwanted mail is dull, so a share stands for it. No one user may outweigh the rest."""
    wanted = user.wanted
    share = 1 if len(wanted) < 1500 else min(1, 4 * wanted.mean() + 0.05)
    kept = wanted | (np.random.default_rng(len(wanted)).random(len(wanted)) < share)
    weight = user.weight * (200 / max(wanted.sum(), 50)) ** 0.5
    return user.features[kept], wanted[kept], np.where(wanted[kept], weight, weight / share)


def _direction(name):
    is_rate = name.startswith(RATES) and not name.endswith("_seen")
    return -1 if name.startswith("bulk.") else int(is_rate)


def _tree(node):
    """As `Prior` takes it, and the weight of the mail that reaches it."""
    if "leaf_value" in node:
        return [round(node["leaf_value"], 4)], node["leaf_weight"]
    (left, a), (right, b) = _tree(node["left_child"]), _tree(node["right_child"])
    mean = round((a * left[0] + b * right[0]) / (a + b), 4)
    threshold = float(f"{node['threshold']:.6g}")
    return [mean, node["split_feature"], threshold, left, right], a + b


if __name__ == "__main__":
    users = [user for name in mailboxes() for user in lessons(read(name), owner(name))]
    target = files("emailvalet.learning.valet") / "prior.json"
    target.write_text(json.dumps(train(users), separators=(",", ":")) + "\n")
    messages, wanted = (sum(map(count, (user.wanted for user in users))) for count in (len, sum))
    print(f"{target}: {len(users)} views of the mail, {messages:,} messages, {wanted:,} wanted")
