"""A DNS server on loopback that answers as Docker's does: one A record for each replica."""

import socket
import struct
import threading
from socketserver import BaseRequestHandler, UDPServer

_HEADER = 12
_ANSWERED, _NO_SUCH_NAME = 0x8180, 0x8183
_NAME_AS_ASKED, _TYPE_A, _CLASS_IN, _DOCKERS_TTL = 0xC000 | _HEADER, 1, 1, 600


class NameServer(UDPServer):
    def __init__(self, place, addresses_of):
        super().__init__(place, _Query)
        self.addresses_of = addresses_of

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Query(BaseRequestHandler):
    def handle(self):
        query, door = self.request
        end = query.index(0, _HEADER)
        addresses = self.server.addresses_of(query[_HEADER + 1 : end].decode())  # no name has dots
        flags = _ANSWERED if addresses else _NO_SUCH_NAME
        reply = query[:2] + struct.pack("!5H", flags, 1, len(addresses), 0, 0)
        reply += query[_HEADER : end + 5]
        for address in addresses:
            reply += struct.pack("!3HIH", _NAME_AS_ASKED, _TYPE_A, _CLASS_IN, _DOCKERS_TTL, 4)
            reply += socket.inet_aton(address)
        door.sendto(reply, self.client_address)
