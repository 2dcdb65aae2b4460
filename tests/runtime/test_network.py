import asyncio

import pytest

from emailvalet.runtime.network import is_public
from emailvalet.services.pager_gateway.channels.base import Line, Undelivered, sessions


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "0.0.0.0",
        "10.1.2.3",
        "192.168.0.1",
        "169.254.0.1",
        "100.64.0.1",
        "224.0.0.1",
        "::1",
        "::",
        "fe80::1",
        "fd00::1",
        "::ffff:127.0.0.1",
        "::127.0.0.1",
        "64:ff9b::a00:1",
        "2002:7f00:1::",
    ],
)
def test_private_addresses_in_every_spelling(address):
    assert not is_public(address)


def test_public_addresses():
    assert all(map(is_public, ["1.2.3.4", "2a00::1", "::ffff:1.2.3.4"]))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_users_device_is_checked_again_at_each_connection(receiver, host):
    async def post(trusted):
        async with sessions() as http:
            line = Line(None, None, "", None, http[trusted])
            await line.post(receiver.url.replace("127.0.0.1", host), b"{}", {})

    with pytest.raises(Undelivered):
        asyncio.run(post(trusted=False))
    assert receiver.requests == []
    asyncio.run(post(trusted=True))
    assert len(receiver.requests) == 1
