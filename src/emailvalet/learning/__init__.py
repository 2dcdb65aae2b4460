"""Features, learners and evaluation. No I/O, and river's estimator API.

Learners are imported when first named, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emailvalet.learning.incremental import Incremental

_MODULES = {
    "NaiveBayes": "bayes",
    "PrTFIDF": "tfidf",
    "Ripper": "ripper",
    "TFIDF": "tfidf",
    "Winnow": "winnow",
}
INCREMENTAL = {
    "naive-bayes": "NaiveBayes",
    "tfidf": "TFIDF",
    "prtfidf": "PrTFIDF",
    "winnow": "Winnow",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def learner_class(name: str) -> "type[Incremental]":
    """The class of a learner that can be a live model, by its name on the command line."""
    learner: type[Incremental] = __getattr__(INCREMENTAL[name])
    return learner
