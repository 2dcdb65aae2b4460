"""Say what a filter looks for. The lines name every word that its file holds."""

from emailvalet.learning.filters.matching import length_scale
from emailvalet.schemas.filter import SUBJECT, Filter, WordRule, WordRules, WordWeights


def describe(shown: Filter) -> list[str]:
    model = shown.model
    title = f'Filter "{shown.name}", learned by {shown.learner}. Its words are stems.'
    return [title, *(_weights(model) if isinstance(model, WordWeights) else _rules(model))]


def _weights(model: WordWeights) -> list[str]:
    short, long = (model.threshold * length_scale(n, model.length_power) for n in (30, 300))
    bar = f"{short:.3g} in a message of 30 different words, or {long:.3g} in one of 300"
    if short == long:
        bar = f"{short:.3g}"
    lines = [
        f"It matches when the points of the words pass {bar}.",
        f"A word scores once in the body, and {model.subject_factor:g} times in the subject.",
    ]
    ranked = sorted(model.words.items(), key=lambda pair: (-abs(pair[1]), pair[0]))
    for side, is_for in (("For", True), ("Against", False)):
        words = [f"{word} {weight:.3g}" for word, weight in ranked if (weight > 0) == is_for]
        lines.append(f"{side} a match: {', '.join(words) or 'no word'}.")
    return lines


def _rules(model: WordRules) -> list[str]:
    return [
        "The first rule that fits decides.",
        *(
            f"{n}. {_verdict(rule.match)} {_condition(rule)}."
            for n, rule in enumerate(model.rules, 1)
        ),
        f"Otherwise: {_verdict(model.otherwise).lower()}.",
    ]


def _condition(rule: WordRule) -> str:
    parts = []
    sides = ((rule.has, "has", "has all of"), (rule.lacks, "lacks", "has none of"))
    for terms, one, several in sides:
        subject = [term.removeprefix(SUBJECT) for term in terms if term.startswith(SUBJECT)]
        body = [term for term in terms if not term.startswith(SUBJECT)]
        for place, words in (("subject", subject), ("body", body)):
            if words:
                verb = several if len(words) > 1 else one
                parts.append(f"the {place} {verb} " + ", ".join(f'"{word}"' for word in words))
    return f"if {' and '.join(parts)}" if parts else "always"


def _verdict(match: bool) -> str:
    return "Match" if match else "No match"
