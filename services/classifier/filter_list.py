"""One user's ordered filters: add, share, correct and retrain them."""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql

from emailvalet.failure import Failure
from emailvalet.learning.filters.adapting import adapt
from emailvalet.learning.filters.describing import describe
from emailvalet.learning.filters.examples import Example, Labelled, shareable_words
from emailvalet.learning.filters.matching import Adapted, Matcher
from emailvalet.runtime.store import Row, Transaction
from emailvalet.runtime.tables import users
from emailvalet.schemas.filter import Filter
from emailvalet.schemas.user_filters import (
    FilterAction,
    FilterChanges,
    FilterInfo,
    PublishedFilter,
)
from emailvalet.services.classifier.tables import filter_examples, filters

MAX_FILTERS = 20
MAX_EXAMPLES = 5000  # the latest are kept for a filter, and the latest are taken from a pool
MAX_PUBLISHED = 200


class NoSuchFilter(Failure):
    pass


def shared(row: Row) -> Filter:
    """What may leave the user's hands: words and weights, and no corrected message."""
    return Adapted.model_validate_json(row.adapted).filter


def published(tx: Transaction) -> list[PublishedFilter]:
    listed = sql.select(filters, users.c.name.label("owner")).join(users).where(filters.c.published)
    rows = tx.execute(listed.order_by(filters.c.name).limit(MAX_PUBLISHED))
    return [PublishedFilter(**row._asdict(), looks_for=describe(shared(row))) for row in rows]


class FilterList:
    def __init__(self, tx: Transaction, user: str) -> None:
        self._tx = tx
        self._user = user

    def rows(self) -> list[Row]:
        mine = filters.select().where(filters.c.user == self._user)
        return list(self._tx.execute(mine.order_by(filters.c.position, filters.c.id)))

    def find(self, key: str) -> Row:
        """By its id, or by its name in any case."""
        for row in self.rows():
            if key == row.id or key.casefold() == row.name.casefold():
                return row
        names = ", ".join(row.name for row in self.rows())
        yours = f"yours are: {names}" if names else "you have no filters"
        raise NoSuchFilter(f"there is no such filter; {yours}")

    def show(self) -> list[FilterInfo]:
        return [
            FilterInfo(**row._asdict() | {"position": place}, looks_for=describe(shared(row)))
            for place, row in enumerate(self.rows(), 1)
        ]

    def info(self, key: str) -> FilterInfo:
        wanted = self.find(key).id
        return next(one for one in self.show() if one.id == wanted)

    def add(
        self,
        learned: Filter,
        name: str | None,
        action: FilterAction,
        examples: Labelled = (),
        source: str | None = None,
    ) -> FilterInfo:
        """It goes last. With no examples it is someone else's, and may not yet silence mail."""
        name, known = " ".join((name or learned.name).split()), self.rows()
        if name.lower() in ("", "no", "none"):  # a correction says those for no filter
            raise Failure('give the filter a name, other than "no" or "none"')
        if name.casefold() in (row.name.casefold() for row in known):
            raise Failure(f"you already have a filter named {name}: give this one another name")
        if len(known) >= MAX_FILTERS:
            raise Failure(f"a user may have {MAX_FILTERS} filters: remove one first")
        self._tx.add(
            filters,
            id=(new := secrets.token_hex(6)),
            user=self._user,
            name=name,
            position=known[-1].position + 1 if known else 1,
            action=action,
            origin="own" if examples else "adopted" if source else "imported",
            source=source,
            may_silence=bool(examples),
            published=False,
            pooled=False,
            **_versions(learned, name, corrections=[]),
        )
        self._keep(new, examples, is_correction=False)
        return self.info(new)

    def adopt(self, source: str, name: str | None, action: FilterAction) -> FilterInfo:
        """It is a copy, so nothing that the publisher does later changes this user's pages."""
        offered = filters.select().where(filters.c.id == source, filters.c.published)
        if not (row := self._tx.execute(offered).first()):
            raise NoSuchFilter("no published filter has that id")
        return self.add(shared(row), name, action, source=source)

    def change(self, key: str, changes: FilterChanges) -> FilterInfo:
        row, values = self.find(key), changes.model_dump(exclude_none=True)
        if position := values.pop("position", None):
            order = [other.id for other in self.rows() if other.id != row.id]
            order.insert(min(position, MAX_FILTERS) - 1, row.id)
            for place, one in enumerate(order, 1):
                self._update(one, {"position": place})
        if values:
            self._update(row.id, values)
        return self.info(row.id)

    def remove(self, key: str) -> None:
        self._tx.execute(filters.delete().where(filters.c.id == self.find(key).id))

    def correct(self, key: str, corrections: Labelled) -> None:
        row = self.find(key)
        self._keep(row.id, corrections, is_correction=True)
        self.replace(row.id, Filter.model_validate_json(row.learned))

    def file_under(self, key: str | None, example: Example) -> None:
        """Make a message match this filter first, or with no key, match none."""
        target = self.find(key).id if key else None
        for row in self.rows():
            if row.id == target:
                return self.correct(row.id, [(example, True)])
            if Matcher([Adapted.model_validate_json(row.adapted)]).matches(example.bag)[0]:
                self.correct(row.id, [(example, False)])
        return None

    def replace(self, key: str, learned: Filter) -> None:
        row = self.find(key)
        mine = (filter_examples.c.filter == row.id) & filter_examples.c.is_correction
        corrections = [pair for _, pair in self._examples(mine)]
        self._update(row.id, _versions(learned, row.name, corrections))

    def material(self, key: str) -> tuple[Labelled, str]:
        """What to retrain on, and with which learner.

        That is the filter's own examples, and those whose owners opted in: its source's and, once
        it is pooled itself, those of every pooled filter of its name.
        """
        row = self.find(key)
        related = filters.c.id == (row.source or "")
        if row.pooled:
            related |= sql.func.lower(filters.c.name) == sql.func.lower(row.name)
        offered = sql.select(filters.c.id).where(filters.c.pooled, related, filters.c.id != row.id)
        theirs: dict[str, list[tuple[Example, bool]]] = defaultdict(list)
        for source, pair in self._examples(filter_examples.c.filter.in_(offered)):
            theirs[source].append(pair)
        own = [pair for _, pair in self._examples(filter_examples.c.filter == row.id)]
        borrowed = [pair for examples in theirs.values() for pair in _common_words_only(examples)]
        return [*borrowed, *dict(own).items()], shared(row).learner

    def _examples(self, which: sql.ColumnElement[bool]) -> list[tuple[str, tuple[Example, bool]]]:
        latest = filter_examples.select().where(which).order_by(filter_examples.c.seq.desc())
        rows = reversed(self._tx.execute(latest.limit(MAX_EXAMPLES)).all())
        return [(row.filter, (Example.from_bytes(row.example), row.is_match)) for row in rows]

    def _keep(self, owner: str, examples: Labelled, is_correction: bool) -> None:
        for example, is_match in examples:
            self._tx.add(
                filter_examples,
                user=self._user,
                filter=owner,
                is_match=is_match,
                is_correction=is_correction,
                example=example.to_bytes(),
            )
        its = sql.select(filter_examples.c.seq).where(filter_examples.c.filter == owner)
        oldest = its.order_by(filter_examples.c.seq.desc()).offset(MAX_EXAMPLES)
        self._tx.execute(filter_examples.delete().where(filter_examples.c.seq.in_(oldest)))

    def _update(self, which: str, values: dict[str, Any]) -> None:
        self._tx.execute(filters.update().where(filters.c.id == which).values(values))


def _versions(learned: Filter, name: str, corrections: Labelled) -> dict[str, Any]:
    learned = learned.named(name)
    return {
        "revision": secrets.token_hex(8),
        "learned": learned.model_dump_json().encode(),
        "adapted": adapt(learned, corrections).model_dump_json().encode(),
    }


def _common_words_only(examples: Labelled) -> Iterator[tuple[Example, bool]]:
    """Or a borrower could test for a rare word, by adding it to enough examples of their own."""
    common = shareable_words(example for example, _ in examples)
    for example, is_match in examples:
        kept = common - example.in_addresses
        yield Example(example.subject & kept, example.body & kept), is_match
