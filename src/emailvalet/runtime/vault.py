"""Encrypts the secrets that must be stored, with a key that the database never holds."""

import os
import secrets
from hashlib import sha256
from pathlib import Path

import sqlalchemy as sql
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from emailvalet.failure import Failure
from emailvalet.runtime.settings import Settings, default_folder
from emailvalet.runtime.tables import facts

_NONCE_BYTES = 12


class Vault:
    def __init__(self, settings: Settings, connection: sql.Connection) -> None:
        """Refuse a key other than the database's own now, rather than fail each page later."""
        file = (default_folder() if settings.database else settings.data) / "secret.key"
        expected = connection.scalar(sql.select(facts.c.value).where(facts.c.name == "key"))
        if settings.secret_key:
            phrase = settings.secret_key.get_secret_value()
        else:
            if not expected and not file.exists():
                _write_new_key(file)
            phrase = file.read_text() if file.exists() else ""
        key = sha256(phrase.strip().encode()).digest()
        fingerprint = sha256(b"fingerprint" + key).hexdigest()[:16]
        if not expected:
            connection.execute(facts.insert().values(name="key", value=fingerprint))
        elif expected != fingerprint:
            raise Failure(
                "this database's secrets are sealed with another key:"
                f" set EMAILVALET_SECRET_KEY to it, or put it in {file}"
            )
        self._cipher = AESGCM(key)

    def seal(self, secret: bytes) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, secret, None)

    def unseal(self, sealed: bytes) -> bytes:
        return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)


def _write_new_key(file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    with file.open("w") as out:
        print(secrets.token_urlsafe(32), file=out, flush=True)
        os.fsync(out.fileno())
