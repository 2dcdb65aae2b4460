"""What release 0.1.0 stored for a user with invented mail. Add such a file for each new format."""

from pathlib import Path

import pytest
from msgspec import msgpack

from emailvalet.schemas.events import MessageLabelled, Sign
from emailvalet.services.classifier.valet import Valet
from emailvalet.services.feedback.ledger import Ledger
from tests.support.correspondence import START, User, answer, mail

STORED = msgpack.decode(Path(__file__).with_name("released-0.1.0.msgpack").read_bytes())


def restored():
    user = User()
    user.valet, user.ledger = Valet.restore(*STORED["valet"]), Ledger.restore(*STORED["ledger"])
    user.examples = dict(STORED["examples"])
    return user


def test_a_model_still_knows_what_it_had_learned_and_learns_from_its_stored_examples():
    user, dull = restored(), {"subject": "Raffle", "text": "Tickets on sale"}
    assert user.take(mail(START + 9000, **dull)).reasons[0] == "like mail you marked -"
    before = user.take(mail(START + 9001)).score
    for message, example in STORED["examples"].items():
        label = MessageLabelled(id="l", user="zoe", at=START, message=message, sign=Sign.PLUS)
        user.valet.learn(label, example)
    assert user.take(mail(START + 9002)).score > before


@pytest.mark.parametrize("number", [0, 3], ids=["in the snapshot", "in the journal"])
def test_a_reply_to_stored_mail_is_recognised(number):
    old = mail(START + number, message_id=f"old{number}@example.net")
    assert restored().take(answer(old, START + 9000)).replied_to == [f"old{number}"]
