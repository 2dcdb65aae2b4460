import pytest
from hypothesis import HealthCheck, settings

from tests.support.devices import Receiver, Relay
from tests.support.installation import Installation
from tests.support.servers import Dovecot, Kafka, PostgreSQL

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def kafka():
    with Kafka() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture(scope="session")
def relay():
    with Relay() as server:
        yield server


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="session", params=["embedded", "distributed"])
def backend(request):
    """The servers to give an `Installation`."""
    names = ("kafka", "postgres") if request.param == "distributed" else ()
    return {name: request.getfixturevalue(name) for name in names}


@pytest.fixture(scope="session")
def running(backend, relay, tmp_path_factory):
    """An installation on each backend, which tests share by having a user each."""
    with Installation(tmp_path_factory.mktemp("shared"), **backend, smtp_relay=relay.url) as shared:
        yield shared.start()


@pytest.fixture(scope="session")
def embedded(relay, tmp_path_factory):
    """Shared too, for what doesn't depend on the backend."""
    with Installation(tmp_path_factory.mktemp("embedded"), smtp_relay=relay.url) as shared:
        yield shared.start()


@pytest.fixture
def fresh(backend, tmp_path):
    """An installation on each backend, not yet started, for tests that break things."""
    with Installation(tmp_path, **backend) as own:
        yield own
