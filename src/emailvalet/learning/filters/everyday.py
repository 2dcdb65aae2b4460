"""How much a word can say about a topic, judged without the user's mail.

A person's examples show what else they receive, but not what the next person does. What is common
in the language, or in any mail, is likely to be there too.
"""

from functools import cache
from math import log

from emailvalet.learning.words import stem_all, words

_COMMONEST, _RARE = 1e-2, 3e-5  # shares of running text; below the second, all are equally rare

_IN_ANY_MAIL = frozenset(
    words(
        """
        monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat
        january february march april june july august september october november december
        jan feb mar apr jun jul aug sep sept oct nov dec today tomorrow yesterday tonight
        morning afternoon evening night week weekend month year day hour minute time date
        pm gmt utc est edt pst pdt cst cdt
        re fw fwd cc bcc original message sent send subject forward mail email mailto reply wrote
        write attach enclosed copy receive recipient sender address contact phone fax tel call
        http https www com org net edu gov html
        hi hello hey dear thank thx regards best sincerely cheers please kindly sorry appreciate
        advance welcome ok okay yes yeah sure
        know let need want like think get got go come make made take see look find found give tell
        say said ask try keep put seem mean feel hope believe guess wonder follow include show start
        question answer help information info anyone anybody someone somebody everyone anything
        something nothing everything thing way people person
        one two three first second last next new old good great well right really still even many
        lot little bit already always never ever back around another every able available possible
        soon since etc
        """
    )
)


def specificity(word: str) -> float:
    """About 1 for a rare stem, and near 0 for a common one."""
    if word in _IN_ANY_MAIL:
        return 0.05
    rarity = log(_COMMONEST / (_frequencies().get(word, 0) + _RARE)) / 5
    return float(max(rarity, 0.1) ** 1.5)


@cache
def _frequencies() -> dict[str, float]:
    from wordfreq import get_frequency_dict  # a server that trains no filter never loads it

    english = get_frequency_dict("en", "small")
    by_stem: dict[str, float] = {}
    for stem, share in zip(stem_all(list(english)), english.values(), strict=True):
        by_stem[stem] = by_stem.get(stem, 0) + share
    return by_stem
