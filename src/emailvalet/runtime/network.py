"""Sockets. Only the operator may point the server at its own network; users may not."""

import socket
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from typing import Any

from emailvalet.failure import Failure

_NAT64 = IPv6Network("64:ff9b::/96")
_EMBEDDING = IPv6Network("::/96")


class PrivateAddress(Failure, PermissionError):
    def __init__(self) -> None:
        super().__init__("only the operator can use a private or loopback address")


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise Failure(f"can't listen on {host}:{port}: {reason}") from None


def is_public(host: str) -> bool:
    address = ip_address(host)
    if isinstance(address, IPv6Address):
        if address in _NAT64 or address in _EMBEDDING:
            address = IPv4Address(address.packed[-4:])
        else:
            address = address.ipv4_mapped or address.sixtofour or address
    return address.is_global and not address.is_multicast


def public_socket(place: tuple[Any, ...]) -> socket.socket:
    """Checked as the connection is made, because a name can resolve differently each time."""
    family, kind, protocol, _, address = place
    if not is_public(address[0]):
        raise PrivateAddress
    return socket.socket(family, kind, protocol)


def resolve(host: str, port: int, trusted: bool) -> list[tuple[Any, ...]]:
    try:
        places = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise Failure(f"the host {host} is unknown") from None
    if not trusted and not all(is_public(str(place[4][0])) for place in places):
        raise PrivateAddress
    return list(places)
