"""Filters by REST. A filter is named in a path by its id or its name."""

import asyncio
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends

from emailvalet.learning.filters.examples import Example, Labelled
from emailvalet.learning.filters.training import train
from emailvalet.mail.submitted import as_message
from emailvalet.runtime.databases import Mode
from emailvalet.runtime.store import Store
from emailvalet.runtime.web import Problem, User, json_body, takes
from emailvalet.schemas.filter import Filter
from emailvalet.schemas.user_filters import (
    Examples,
    FilterChanges,
    FilterInfo,
    NewFilter,
    PublishedFilter,
)
from emailvalet.services.classifier import filter_list
from emailvalet.services.classifier.filter_list import FilterList, NoSuchFilter

T = TypeVar("T")
MAX_BYTES = 20 * 1024 * 1024


def _labelled(examples: Examples) -> Labelled:
    sides = ((examples.match, True), (examples.other, False))
    return [(Example.of(as_message(new)), is_match) for mail, is_match in sides for new in mail]


def add(routes: APIRouter, store: Store) -> None:
    async def on_list(user: str, work: Callable[[FilterList], T], mode: Mode = "write") -> T:
        try:
            return await store.write(lambda tx: work(FilterList(tx, user)), mode)
        except NoSuchFilter as error:
            raise Problem(404, "not-found", str(error)) from None

    @routes.get("/v1/filters")
    async def list_filters(user: User) -> list[FilterInfo]:
        """In order. The first that matches a message wins."""
        return await on_list(user, FilterList.show, "read")

    @routes.post("/v1/filters", status_code=201, openapi_extra=takes(NewFilter))
    async def add_filter(
        user: User, new: Annotated[NewFilter, Depends(json_body(NewFilter, MAX_BYTES))]
    ) -> FilterInfo:
        """Learn one from examples, import a filter file, or adopt a published filter."""
        if source := new.adopt:
            return await on_list(user, lambda mine: mine.adopt(source, new.name, new.action))
        examples = await asyncio.to_thread(_labelled, new)
        learned = new.file or await asyncio.to_thread(train, examples, "", new.learner)
        return await on_list(user, lambda mine: mine.add(learned, new.name, new.action, examples))

    @routes.get("/v1/filters/published")
    async def list_published_filters(user: User) -> list[PublishedFilter]:
        """What the users of this installation offer each other."""
        return await store.read(filter_list.published)

    @routes.patch("/v1/filters/{filter}", openapi_extra=takes(FilterChanges))
    async def change_filter(
        user: User,
        filter: str,
        changes: Annotated[FilterChanges, Depends(json_body(FilterChanges))],
    ) -> FilterInfo:
        return await on_list(user, lambda mine: mine.change(filter, changes))

    @routes.delete("/v1/filters/{filter}", status_code=204)
    async def remove_filter(user: User, filter: str) -> None:
        await on_list(user, lambda mine: mine.remove(filter))

    @routes.get("/v1/filters/{filter}/file")
    async def export_filter(user: User, filter: str) -> Filter:
        """It holds no message, no address and no rare word."""
        return filter_list.shared(await on_list(user, lambda mine: mine.find(filter), "read"))

    @routes.post("/v1/filters/{filter}/corrections", openapi_extra=takes(Examples))
    async def correct_filter(
        user: User,
        filter: str,
        examples: Annotated[Examples, Depends(json_body(Examples, MAX_BYTES))],
    ) -> FilterInfo:
        """Give mail that it should or should not match, and it adapts."""
        corrections = await asyncio.to_thread(_labelled, examples)
        await on_list(user, lambda mine: mine.correct(filter, corrections))
        return await on_list(user, lambda mine: mine.info(filter), "read")

    @routes.post("/v1/filters/{filter}/retraining")
    async def retrain_filter(user: User, filter: str) -> FilterInfo:
        """Learn it afresh from your examples and corrections, and those pooled with them."""
        examples, learner = await on_list(user, lambda mine: mine.material(filter), "read")
        learned = await asyncio.to_thread(train, examples, "", learner)
        await on_list(user, lambda mine: mine.replace(filter, learned))
        return await on_list(user, lambda mine: mine.info(filter), "read")
