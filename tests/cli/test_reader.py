import os
from functools import partial

import pytest

from emailvalet.cli.reader import Reader
from emailvalet.failure import Failure
from emailvalet.learning.valet.reading import read_all
from emailvalet.mail.mailbox import History
from tests.support.correspondence import PROFILE
from tests.support.load import invented

SEPARATOR = b"\nFrom ana Mon Jan  4 10:%02d:00 2027\n"


def test_it_gives_what_reading_in_this_process_would_and_can_do_so_again(tmp_path):
    mail = [*map(invented, range(50)), b"no message"]
    (box := tmp_path / "all.mbox").write_bytes(
        b"".join(SEPARATOR % minute + raw for minute, raw in enumerate(mail))
    )
    with History(box, box, PROFILE.addresses) as history:
        expected = list(read_all(history, PROFILE))
        for _ in range(2):
            with Reader(lambda: history, PROFILE) as reader:
                assert list(reader) == expected
                assert (reader.size, [bad.number for bad in reader.bad]) == (51, [51])


def test_a_mailbox_that_is_missing_or_a_reader_that_dies_is_a_failure_not_an_empty_history(
    tmp_path,
):
    missing = partial(History, tmp_path / "missing", tmp_path / "missing", [])
    for open_history, cause in ((missing, "no mailbox"), (partial(os._exit, 1), "stopped")):
        with Reader(open_history, PROFILE) as reader, pytest.raises(Failure, match=cause):
            list(reader)
