"""Our RIPPER and C4.5 beside Weka's JRip and J48 and wittgenstein, on the same attributes.

    EMAILVALET_CORPUS=DIR python -m benchmarks.rule_peers

It needs the `bench` extra, Java, and Debian's weka package or WEKA_JAR.
"""

import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import wittgenstein

from benchmarks.filters import news_users
from emailvalet.learning import Ripper, evaluation
from emailvalet.learning.c45 import learn_tree
from emailvalet.learning.filters.training import best_terms
from emailvalet.mail.mailbox import History
from tests.support.corpus import corpus, owner

WEKA = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
WORDS = 500


class Part(NamedTuple):
    words: np.ndarray  # of bool, a row for each message
    numbers: np.ndarray
    labels: np.ndarray


def news_task(users, source, count, correlation=0):
    """Train on one user and test on all the others."""
    terms = best_terms(users[source], count, correlation)
    others = [pair for name, own in users.items() if name != source for pair in own]
    return [
        Part(
            np.array([[term in example.terms for term in terms] for example, _ in part]),
            np.zeros((len(part), 0)),
            np.array([match for _, match in part]),
        )
        for part in (users[source], others)
    ]


def mailbox_task(name):
    """The first paper's split, with the commonest words of wanted mail and the three numbers."""
    folder = corpus() / name
    with History(folder / "inbox.mbox", folder / "sent.mbox", owner(name)) as history:
        split = evaluation.prepare(history, UTC)
    wanted = [mail for mail, label in zip(split.training, split.known, strict=True) if label]
    common = Counter(token for mail in wanted for token in mail.bag.ids.tolist()).most_common(WORDS)
    return [
        Part(
            np.array([np.isin([token for token, _ in common], mail.bag.ids) for mail in part]),
            np.array([[mail.attributes[a] for a in ("length", "date", "day")] for mail in part]),
            np.array(labels),
        )
        for part, labels in ((split.training, split.known), (split.judged, split.wanted))
    ]


def our_ripper(training, test):
    """With negations, because the peers may test for a word's absence."""

    def examples(part):
        for words, numbers in zip(part.words, part.numbers.tolist(), strict=True):
            present = frozenset(map(str, words.nonzero()[0]))
            yield {"words": present} | {f"n{n}": value for n, value in enumerate(numbers)}

    model, ready = Ripper(negations=True), list(examples(training))
    start = time.process_time()
    for x, y in zip(ready, training.labels, strict=True):
        model.learn_one(x, y)
    assert model.rules
    seconds = time.process_time() - start
    return np.mean(list(map(model.predict_one, examples(test))) != test.labels), seconds


def our_c45(training, test):
    start = time.process_time()
    leaves = learn_tree(training.words, training.labels)
    seconds = time.process_time() - start
    said = np.zeros(len(test.labels), bool)
    for leaf in leaves:
        if leaf.positives > leaf.negatives:
            said |= np.all([test.words[:, column] == there for column, there in leaf.path], axis=0)
    return np.mean(said != test.labels), seconds


def their_ripper(training, test):
    def frame(part):
        columns = {f"w{n}": words for n, words in enumerate(part.words.T)}
        return pd.DataFrame(columns | {f"n{n}": values for n, values in enumerate(part.numbers.T)})

    model, ready = wittgenstein.RIPPER(random_state=0), frame(training)
    start = time.process_time()
    model.fit(ready, training.labels, pos_class=True)
    seconds = time.process_time() - start
    return np.mean(model.predict(frame(test)) != test.labels), seconds


def weka(learner):
    def run(training, test):
        """The time is Weka's own figure, without Java's start or reading the files."""
        with tempfile.TemporaryDirectory() as folder:
            files = [
                _arff(part, Path(folder, f"{n}.arff")) for n, part in enumerate((training, test))
            ]
            command = ["java", "-cp", WEKA, f"weka.classifiers.{learner}"]
            output = subprocess.check_output([*command, "-t", files[0], "-T", files[1]], text=True)
        wrong = re.findall(r"Incorrectly Classified Instances +(\d+)", output)[-1]
        seconds = re.search(r"Time taken to build model: ([\d.]+)", output)[1]
        return int(wrong) / len(test.labels), float(seconds)

    return run


def _arff(part, path):
    kinds = ["{0,1}"] * part.words.shape[1] + ["numeric"] * part.numbers.shape[1] + ["{0,1}"]
    head = ["@relation mail", *(f"@attribute a{n} {kind}" for n, kind in enumerate(kinds)), "@data"]
    np.savetxt(path, np.column_stack(part), "%d", ",", header="\n".join(head), comments="")
    return path


def row(title, tasks, learners):
    means = [np.mean([learner(*task) for task in tasks], axis=0) for learner in learners]
    cells = (f"{error:.1%}, {seconds:.3f} s" for error, seconds in means)
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main():
    users = news_users()
    print("| Words | Our C4.5 | J48 |\n|---|--:|--:|")
    for title, sign in (("Any", 0), ("Positively correlated", 1), ("Negatively correlated", -1)):
        tasks = [news_task(users, source, 100, sign) for source in users]
        row(title, tasks, (our_c45, weka("trees.J48")))
    print("\n| Data | Our RIPPER | JRip | wittgenstein |\n|---|--:|--:|--:|")
    rippers = (our_ripper, weka("rules.JRip"), their_ripper)
    row("news, 30 transfers", [news_task(users, source, WORDS) for source in users], rippers)
    for name in ("usrp-a", "btrfs-a"):
        row(name, [mailbox_task(name)], rippers)


if __name__ == "__main__":
    main()
