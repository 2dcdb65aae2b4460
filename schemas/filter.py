"""A learned filter, as it is stored and as people hand it to each other.

It is only words and numbers. A word is a lower-case stem of letters, so it can't be an address.
"""

import json
from typing import Annotated, Literal, Self
from unicodedata import normalize

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, ValidationError

from emailvalet.failure import Failure

MAX_FILE_BYTES = 1024 * 1024
MAX_WORDS = 2000
MAX_RULES = 200
MAX_CONDITIONS = 100
MAX_NAME = 100
SUBJECT = "subject:"

_STEM = r"(?:[a-z]|[[\p{L}\p{M}]&&[^\x00-\x7f]]){1,30}"
# Mail is read in this form, so a word typed into the file in another would never match.
_FOLDED = AfterValidator(lambda word: normalize("NFKC", word).casefold().strip())
Word = Annotated[str, _FOLDED, StringConstraints(pattern=rf"^{_STEM}$")]
Term = Annotated[str, _FOLDED, StringConstraints(pattern=rf"^(?:{SUBJECT})?{_STEM}$")]
Weight = Annotated[float, Field(ge=-1e30, le=1e30, allow_inf_nan=False)]
_SPELLINGS = {
    "name": "it may hold no line break or other control character",
    "learner": "it may hold only a-z, 0-9 and hyphens",
    "model": "a word must be 1 to 30 letters",
}


class _Data(BaseModel, frozen=True, extra="forbid"):
    pass


class WordWeights(_Data, frozen=True):
    """Matches when the weights of a message's words add up to more than the bar.

    The bar is `threshold * (distinct words + 10) ** length_power`.
    """

    kind: Literal["weights"] = "weights"
    threshold: Weight
    length_power: float = Field(ge=0, le=1)
    subject_factor: float = Field(ge=0, le=10, description="A word in the body counts once.")
    words: dict[Word, Weight] = Field(max_length=MAX_WORDS)


class WordRule(_Data, frozen=True):
    """A word is looked for in the body, or with "subject:" before it, in the subject."""

    has: list[Term] = Field(default_factory=list, max_length=MAX_CONDITIONS)
    lacks: list[Term] = Field(default_factory=list, max_length=MAX_CONDITIONS)
    match: bool


class WordRules(_Data, frozen=True):
    """The first rule that fits decides."""

    kind: Literal["rules"] = "rules"
    rules: list[WordRule] = Field(max_length=MAX_RULES)
    otherwise: bool


class Filter(_Data, frozen=True):
    format: Literal["emailvalet-filter"]
    version: Literal[1]
    name: str = Field(max_length=MAX_NAME, pattern=r"^(?:[^\p{C}\p{Zl}\p{Zp}]|[\u200c\u200d])*$")
    learner: str = Field(pattern=r"^[a-z0-9-]{1,30}$")
    model: WordWeights | WordRules = Field(discriminator="kind")

    def named(self, name: str) -> Self:
        try:
            return self.model_validate(dict(self) | {"name": name})
        except ValidationError as error:
            raise Failure(_first_fault(error)) from error

    def to_file(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"

    @classmethod
    def from_file(cls, data: bytes) -> Self:
        if len(data) > MAX_FILE_BYTES:
            raise Failure(f"a filter file may hold at most {MAX_FILE_BYTES >> 20} MB")
        try:
            return cls.model_validate(json.loads(data))
        except ValidationError as error:
            raise Failure(_first_fault(error)) from error
        except (ValueError, RecursionError) as error:
            raise Failure(f"a filter file is JSON in UTF-8, and this is not: {error}") from error


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = fault["loc"]
    if place[:1] in ((), ("format",)):
        return 'this is not a filter file: it lacks "format": "emailvalet-filter"'
    if place == ("version",):
        return 'the "version" must be the number 1; for a higher one, upgrade EmailValet'
    is_misspelt = fault["type"] == "string_pattern_mismatch"
    cause = _SPELLINGS[str(place[0])] if is_misspelt else fault["msg"]
    where = ".".join(map(str, place))
    # The file's own keys and values are quoted here, so they are escaped and cut short.
    return "the filter is not valid at " + repr(f"{where[:80]}: {cause[:160]}")[1:-1]
