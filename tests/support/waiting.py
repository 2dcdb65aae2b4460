"""Small things that every test of a running system needs."""

import itertools
import os
import socket
import time

import pytest


def until(check, seconds=30, what=None):
    """Return the first true result of `check`."""
    deadline = time.monotonic() + seconds
    pause = 0.005
    while not (result := check()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or check}"
        time.sleep(pause := min(pause * 1.5, 0.1))
    return result


# Below the range that outgoing connections take theirs from, so a port stays free while its server
# restarts, and in a stretch of this process's own, so tests can run side by side.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_ports = itertools.count(10_000 + (os.getppid() + _worker) % 50 * 400)


def free_port():
    return next(port for port in _ports if not is_listening(port))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def require(found, remedy):
    """In CI a missing server fails its tests. Elsewhere they skip, and say what to install."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(remedy)
    return found
