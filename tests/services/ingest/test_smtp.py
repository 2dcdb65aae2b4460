from aiosmtpd.smtp import SMTP
from hypothesis import given
from hypothesis import strategies as st

from emailvalet.services.ingest.smtp import _PLAIN_ADDRESS, _Smtp


@given(st.from_regex(_PLAIN_ADDRESS, fullmatch=True), st.sampled_from(["", "SIZE=9 BODY=8BITMIME"]))
def test_a_plain_address_is_read_as_aiosmtpd_would(address, options):
    door = object.__new__(_Smtp)
    assert door._getaddr(address + options) == SMTP._getaddr(door, address + options)
