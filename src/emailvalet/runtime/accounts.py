"""Users, their tokens and their settings: the one thing that every service reads."""

import re
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any

import sqlalchemy as sql

from emailvalet.failure import Failure
from emailvalet.runtime.among import among
from emailvalet.runtime.store import Transaction
from emailvalet.runtime.tables import recipients, users
from emailvalet.schemas.profile import Profile

TOKEN_CACHE_SECONDS = 1.0

_NAME = re.compile(r"\w[\w.@+-]{0,63}")
_RECEIVING = sql.select(recipients).where(among(recipients.c.address, "addresses"))
_BY_ID = sql.select(users.c.id, users.c.name, sql.cast(users.c.profile, sql.Text)).where(
    among(users.c.id, "ids")
)
_BY_TOKEN = sql.select(users.c.token_hash, users.c.id).where(among(users.c.token_hash, "hashes"))


@dataclass(frozen=True, slots=True)
class Account:
    id: str
    name: str
    profile: Profile


def add(tx: Transaction, name: str, profile: Profile) -> tuple[Account, str]:
    """Return the new user and their token, of which only a hash is kept."""
    if not _NAME.fullmatch(name):
        raise Failure("a user's name is up to 64 letters, digits and . _ @ + -")
    account = Account(secrets.token_hex(8), name, profile)
    token = _new_token()
    if not tx.add_if_absent(
        users,
        id=account.id,
        name=name,
        token_hash=hash_token(token),
        profile=profile.model_dump(mode="json"),
        created=time.time(),
    ):
        raise Failure(
            f"there is already a user named {name}: see `emailvalet user set` and `user token`"
        )
    _index_addresses(tx, account.id, profile)
    return account, token


def rotate_token(tx: Transaction, user: str) -> str:
    token = _new_token()
    tx.execute(users.update().where(users.c.id == user).values(token_hash=hash_token(token)))
    return token


def _new_token() -> str:
    return f"ev_{secrets.token_urlsafe(32)}"


def hash_token(token: str) -> str:
    """A token is 256 random bits, so a fast hash is as safe as a slow one."""
    return sha256(token.encode()).hexdigest()


def token_owners(tx: Transaction, hashes: list[str]) -> list[str | None]:
    owners = dict(tx.execute(_BY_TOKEN, {"hashes": hashes}).all())
    return list(map(owners.get, hashes))


def load(tx: Transaction, ids: Collection[str]) -> dict[str, Account]:
    return {
        user: Account(user, name, _profile(profile))
        for user, name, profile in tx.execute(_BY_ID, {"ids": list(ids)})
    }


@lru_cache(maxsize=1024)
def _profile(stored: str) -> Profile:
    return Profile.model_validate_json(stored)


def get(tx: Transaction, user: str) -> Account:
    if account := load(tx, [user]).get(user):
        return account
    raise Failure("this user has been erased")


def named(tx: Transaction, name: str) -> Account:
    if user := tx.execute(sql.select(users.c.id).where(users.c.name == name)).scalar():
        return get(tx, user)
    raise Failure(f"there is no user named {name!r}: add one with `emailvalet user add`")


def receiving(tx: Transaction, addresses: list[str]) -> dict[str, list[str]]:
    """The users whom the operator has given each address, which is in lower case."""
    found: dict[str, list[str]] = {address: [] for address in addresses}
    for address, user in tx.execute(_RECEIVING, {"addresses": addresses}):
        found[address].append(user)
    return found


def _index_addresses(tx: Transaction, user: str, profile: Profile) -> None:
    tx.execute(recipients.delete().where(recipients.c.user == user))
    for address in set(profile.addresses):
        tx.add(recipients, address=address, user=user)


def change(tx: Transaction, user: str, changes: dict[str, Any]) -> Profile:
    mine = users.c.id == user
    tx.execute(sql.select(users.c.id).where(mine).with_for_update(key_share=True))
    profile = Profile.model_validate(get(tx, user).profile.model_dump() | changes)
    tx.execute(users.update().where(mine).values(profile=profile.model_dump(mode="json")))
    if "addresses" in changes:
        _index_addresses(tx, user, profile)
    return profile
