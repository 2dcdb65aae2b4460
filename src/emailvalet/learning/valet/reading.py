"""What can be worked out from a message and a user's settings, with no model at hand."""

from collections.abc import Iterable, Iterator
from typing import Self

from msgspec import Struct

from emailvalet.learning import experts
from emailvalet.learning.encoding import Field, heading_ids, subject_of, word_ids
from emailvalet.learning.valet import cues
from emailvalet.learning.valet.context import Envelope
from emailvalet.learning.valet.cues import Features, Letter
from emailvalet.schemas.events import MailArrived
from emailvalet.schemas.profile import Profile


class Reading(Struct, gc=False):
    mail: MailArrived
    letter: Letter
    envelope: Envelope
    subject: list[int]  # the keys of its words
    opening: list[int]
    # The rest is for scoring, so sent mail has none of it. The user's name goes between these two,
    # since the order of the features decides which prior benchmarks/prior.py builds.
    outside: Features = {}
    inside: Features = {}
    experts: bytes = b""  # whom Winnow asks

    @classmethod
    def of(cls, mail: MailArrived, profile: Profile) -> Self:
        message = mail.message
        letter = Letter.of(mail, profile.timezone)
        envelope = Envelope.of(mail, letter, profile.addresses)
        subject = word_ids(Field.SUBJECT, subject_of(message))
        reading = cls(mail, letter, envelope, subject, word_ids(Field.BODY, letter.opening))
        if mail.folder == "inbox":
            reading.outside = cues.form(letter) | cues.addressing(letter, profile.addresses)
            reading.inside = cues.wording(letter)
            # Pairs with the time of day and with every recipient would be most of Winnow's work.
            heading = heading_ids(letter.author, message.to[:1], letter.opening, letter.when)
            reading.experts = experts.keys_of(sorted(heading + subject)).tobytes()
        return reading


def read_all(history: Iterable[MailArrived], profile: Profile) -> Iterator[Reading]:
    return (Reading.of(mail, profile) for mail in history)
