"""Filters that people can read, hand to each other and retrain, after the second paper.

- `examples.Example.of(message)` is what is kept of a message.
- `training.train(labelled, name, learner)` gives a `Filter`, which is safe to share.
- `adapting.adapt(filter, corrections)` gives an `Adapted`, which is one user's own.
- `matching.Matcher(filters).judge(message)` tries them all at once.
- `describing.describe(filter)` gives lines for a person.
"""

LEARNERS = (
    "valet",
    "ripper",
    "ripper-negative",
    "ripper-both",
    "ripper-negations",
    "c45",
    "c45-positive",
    "c45-negative",
    "winnow",
    "naive-bayes",
    "tfidf",
    "prtfidf",
)
