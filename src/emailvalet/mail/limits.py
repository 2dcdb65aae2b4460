"""How large a message may be."""

from emailvalet.failure import Failure

# Past these, a message is refused.
MAX_BYTES = 50 * 1024 * 1024
MAX_HEADER_BYTES = 1024 * 1024
MAX_DEPTH = 50
# The MIME parser spends up to 700 bytes on a line that is a header or a boundary.
MAX_LINES = 1_500_000
MAX_BOUNDARIES = 100_000

# Past these, the rest is left out.
MAX_TEXT_BYTES = 256 * 1024
MAX_PART_BYTES = 2_000_000  # of HTML, most of which is markup
MAX_ATTACHMENTS = 100
MAX_REFERENCES = 50


class Unreadable(Failure):
    """The bytes are no message, or are past a limit."""
