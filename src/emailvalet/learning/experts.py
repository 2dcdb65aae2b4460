"""Which of Winnow's experts a message wakes, by the first paper's section 3.3."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emailvalet.learning.encoding import HASH_BITS, Field

Keys = NDArray[np.uint32]

# How many tokens of a field join pairs. Taking the lowest ids picks the same ones each time.
MAX_PAIRED = {Field.FROM: 8, Field.SUBJECT: 16, Field.TO: 16, Field.TOCC: 32}

_FIELD_STARTS = [field << HASH_BITS for field in range(Field.TOCC + 2)]
# In this order the pairs among the first n items come first, for every n.
_LATER, _EARLIER = np.tril_indices(sum(MAX_PAIRED.values()), -1)
_SCRAMBLE = np.uint32(0x9E3779B1)


def keys_of(ids: Sequence[int] | Keys) -> Keys:
    """A key for each token, and for each pair that the paper lists. `ids` are in rising order."""
    starts = [bisect_left(ids, start) for start in _FIELD_STARTS]
    keys = np.array(ids, np.uint32)
    keys *= _SCRAMBLE
    keys ^= keys >> 15
    keys *= _SCRAMBLE
    sender, subject, *rest = [keys[starts[f] : starts[f + 1]][:n] for f, n in MAX_PAIRED.items()]
    header = np.concatenate([sender, subject, *rest])
    # Header tokens pair with each other, except that the sender's don't among themselves.
    pairs = slice(len(sender) * (len(sender) - 1) // 2, len(header) * (len(header) - 1) // 2)
    found = [keys, header.take(_EARLIER[pairs]) + (header * _SCRAMBLE).take(_LATER[pairs])]
    if times := starts[Field.DAYNAME]:
        partners = np.concatenate([keys[times : starts[Field.FROM]][:8], sender, subject])
        found.append(np.add.outer(keys[:times][:24], partners * _SCRAMBLE).ravel())
    return np.concatenate(found) | np.uint32(1)  # never 0, which marks a free slot
