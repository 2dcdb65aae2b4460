import pytest

from tests.deploy.stack import Stack


@pytest.fixture(scope="package")
def stack(relay, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("compose"), EMAILVALET_SMTP_RELAY=relay.url) as stack:
        yield stack.up(classifier=3)
