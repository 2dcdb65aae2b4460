"""The JSON Schema and the OpenAPI in schemas/exported. Run this file to write them afresh."""

import asyncio
import json
import tempfile
from pathlib import Path

import pytest

from emailvalet.cli.serve import services
from emailvalet.runtime.server import application, running
from emailvalet.runtime.settings import Settings
from emailvalet.schemas.events import EVENTS
from emailvalet.schemas.filter import Filter

FOLDER = Path(__file__).parents[2] / "schemas/exported"


def openapi():
    async def describe(folder):
        async with running(Settings(data=folder), services()) as started:
            return application(started).openapi()

    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(describe(folder))


EXPORTS = {"events": EVENTS.json_schema, "filter": Filter.model_json_schema, "openapi": openapi}


@pytest.mark.parametrize("name", EXPORTS)
def test_what_is_exported_is_what_the_code_declares(name):
    assert json.loads((FOLDER / f"{name}.json").read_text()) == EXPORTS[name](), (
        "run `make schemas`"
    )


if __name__ == "__main__":
    for name, export in EXPORTS.items():
        (FOLDER / f"{name}.json").write_text(json.dumps(export(), indent=1) + "\n")
