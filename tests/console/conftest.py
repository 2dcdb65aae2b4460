import pytest

from tests.console.visit import Visit, chromium


@pytest.fixture(scope="module")  # while it runs, no other test could start an event loop
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    tab = Visit(browser)
    yield tab
    tab.context.close()
    assert tab.complaints == []
