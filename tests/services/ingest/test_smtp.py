import asyncio
from unittest.mock import Mock

import pytest
from aiosmtpd.smtp import SMTP
from hypothesis import given
from hypothesis import strategies as st

from emailvalet.services.ingest.smtp import _PLAIN_ADDRESS, _Smtp


@given(st.from_regex(_PLAIN_ADDRESS, fullmatch=True), st.sampled_from(["", "SIZE=9 BODY=8BITMIME"]))
def test_a_plain_address_is_read_as_aiosmtpd_would(address, options):
    door = object.__new__(_Smtp)
    assert door._getaddr(address + options) == SMTP._getaddr(door, address + options)


LINE = st.lists(st.sampled_from([b".", b"a", b"\r", b"a\n"]), max_size=8).map(b"".join)


@given(st.lists(LINE, max_size=6), st.integers(1, 20))
def test_data_is_read_exactly_to_its_end_however_it_is_cut_up(lines, size):
    message = b"".join(line + b"\r\n" for line in lines)
    wire = (b"\r\n" + message).replace(b"\r\n.", b"\r\n..")[2:] + b".\r\nQUIT"

    async def main():
        door = object.__new__(_Smtp)
        door._reader = asyncio.StreamReader(limit=8)
        reading = asyncio.create_task(door._read_data())
        for start in range(0, len(wire), size):
            door._reader.feed_data(wire[start : start + size])
            await asyncio.sleep(0)
        door._reader.feed_eof()
        return await reading, await door._reader.read()

    assert asyncio.run(main()) == (message, b"QUIT")


@pytest.mark.parametrize("line", [b"a\r\n", b"\r\n", b"\n"])
def test_short_lines_do_not_take_a_read_each(line):
    async def main():
        stream = asyncio.StreamReader()
        stream.feed_data(line * 1000 + b"\r\n.\r\n")
        door = object.__new__(_Smtp)
        door._reader = Mock(wraps=stream)
        assert await door._read_data() == line * 1000 + b"\r\n"
        assert len(door._reader.method_calls) < 5

    asyncio.run(main())
