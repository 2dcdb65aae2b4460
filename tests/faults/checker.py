"""Did the installation keep its promises? This imports nothing from the product.

It compares what the clients were told with the database, the device and the SMTP server.
"""

import json
import struct
from collections import Counter
from dataclasses import dataclass, field

from msgspec import msgpack


@dataclass
class Promises:
    """What was acknowledged."""

    messages: set = field(default_factory=set)
    labelled: set = field(default_factory=set)  # each of these messages was given one sign
    answers: dict = field(default_factory=dict)  # its unique text: the id of the message


def broken(promises, query, pages, envelopes):
    """What is wrong, in words. `pages` are the requests that the device accepted."""
    decided = Counter(id for (id,) in query("SELECT id FROM decisions"))
    ids_of_pages, reports = {}, set()
    for request in pages:
        page = json.loads(request.body)
        if page["text"].startswith(f"#{page['code']} Sender"):
            ids_of_pages.setdefault(page["message"], set()).add(request.headers["webhook-id"])
        elif " ".join(page["text"].split()[1:]).startswith("Answer may not"):
            reports.add(page["message"])
    sent = Counter(mail.content.partition(b"\r\n\r\n")[2].strip().decode() for mail in envelopes)
    # A page is no longer due once the user has dealt with its message.
    due = promises.messages - promises.labelled
    faults = {
        "without exactly one decision": sum(decided[id] != 1 for id in promises.messages),
        "never paged": len(due - ids_of_pages.keys()),
        "paged under two ids": sum(len(ids) > 1 for ids in ids_of_pages.values()),
        "answers sent twice": sum(count > 1 for count in sent.values()),
        "answers lost in silence": sum(
            text not in sent and id not in reports for text, id in promises.answers.items()
        ),
        "more labels learned than given": labels_learned(query) - len(promises.labelled),
    }
    return {fault: count for fault, count in faults.items() if count}


def labels_learned(query):
    """By the models' own count: a snapshot's second field, and the entries after it."""
    total = 0
    for snapshot, entries in query(
        "SELECT snapshot, entries FROM journal WHERE service = 'classifier'"
    ):
        total += msgpack.decode(snapshot)[1] if snapshot else 0
        while entries:
            end = 4 + struct.unpack_from("<I", entries)[0]
            total += msgpack.decode(entries[4:end])[0] == "labelled"
            entries = entries[end:]
    return total
