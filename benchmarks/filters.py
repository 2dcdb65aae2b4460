"""The default filter on the news set: its error, its false alarms on office mail, and its cost.

EMAILVALET_CORPUS=DIR python -m benchmarks.filters
"""

import subprocess
import sys
import time
from functools import partial
from statistics import mean

from emailvalet.cli.filter import read_labelled
from emailvalet.learning.filters.examples import Example
from emailvalet.learning.filters.matching import Matcher
from emailvalet.learning.filters.training import train
from emailvalet.learning.filters.transfer import mean_error, mistakes
from emailvalet.learning.valet.reading import Reading
from emailvalet.mail.mailbox import History, Mailbox
from emailvalet.schemas.filter import Filter
from emailvalet.schemas.profile import Profile
from emailvalet.services.classifier.valet import Valet
from tests.support.corpus import corpus, owner

FIRST_TRAINING = """
import sys, time
from pathlib import Path
from emailvalet.cli.filter import read_labelled
from emailvalet.learning.filters.training import train
import emailvalet.mail.mailbox
start = time.process_time()
train(read_labelled(Path(sys.argv[1], "match.mbox"), Path(sys.argv[1], "other.mbox")))
print(f"{time.process_time() - start:.2f}")
"""


def news_users():
    folders = sorted((corpus() / "news").iterdir())
    return {user.name: read_labelled(user / "match.mbox", user / "other.mbox") for user in folders}


def office_mail():
    found = []
    for name in ("enron-a", "enron-b", "enron-c"):
        with Mailbox(corpus() / name / "inbox.mbox") as box:
            found += [(Example.of(message), False) for _, _, message in box]
    return found


def accuracy(users, office, learner):
    handed = {n: Filter.from_file(train(own, n, learner).to_file()) for n, own in users.items()}
    error = mean_error(mistakes(handed[a], users[b]) for a in users for b in users if a != b)
    fired = [mistakes(each, office).mean() for each in handed.values()]
    print(f"| {learner} | {error:.1%} | {mean(fired):.1%} | {max(fired):.1%} |")
    return list(handed.values())


def cpu_each(work, items):
    start = time.process_time()
    for item in items:
        work(item)
    return (time.process_time() - start) / len(items) * 1e6


def score(valet, profile, mail):
    valet.decide(Reading.of(mail, profile), profile)


def matching_cost(filters, name):
    folder, profile = corpus() / name, Profile(addresses=owner(name))
    with History(folder / "inbox.mbox", folder / "sent.mbox", profile.addresses) as history:
        received = [mail for mail in history if mail.folder == "inbox"]
    matcher = Matcher(filters)
    for valet in (Valet(), Valet()):  # the first round fills the word cache, as in a running server
        scoring = cpu_each(partial(score, valet, profile), received)
        matching = cpu_each(matcher.judge, [mail.message for mail in received])
    print(f"{name}: scoring takes {scoring:.0f} µs a message, and {len(filters)} filters", end=" ")
    print(f"{matching:.0f} µs more: {matching / scoring:.0%}.")


def main():
    users, office = news_users(), office_mail()
    print("| Learner | Transfer error | Fires on office mail, mean | Worst user's filter |")
    print("|---|--:|--:|--:|")
    learners = ("valet", "ripper", "c45-positive", "winnow", "naive-bayes", "tfidf", "prtfidf")
    filters = [accuracy(users, office, learner) for learner in learners]
    command = [sys.executable, "-c", FIRST_TRAINING, corpus() / "news" / "U1"]
    seconds = subprocess.check_output(command, text=True).strip()
    print(f"\nReading U1's mail and training on it takes {seconds} s beyond imports.")
    for name in ("enron-a", "man-a", "usrp-a"):
        matching_cost((filters[0] * 2)[:10], name)


if __name__ == "__main__":
    main()
