"""Passwords that are not in Kickoff's database in the clear: those left in a file, and those typed into a form."""

import os
import tempfile
from base64 import urlsafe_b64encode
from contextlib import suppress
from functools import lru_cache
from hashlib import scrypt
from secrets import token_urlsafe
from typing import TYPE_CHECKING

from kickoff.dataservices import yaml_reader
from kickoff.dataservices.dbs import reader
from kickoff.dataservices.model import DataSource
from kickoff.model.context import Host
from kickoff.model.errors import Conflict, Fault, KickoffError

if TYPE_CHECKING:  # it takes 6 MiB, which a node with no typed password need not hold
    from cryptography.fernet import Fernet

KEY_VARIABLE = "KICKOFF_SECRET_KEY"


class Passwords:
    def __init__(self, host: Host) -> None:
        self._key_file = host.key_file
        self._salt = host.installation.encode()

    def seal(self, password: str) -> str:
        key = next(iter(self._keys()), None) or self._create_key()
        return _cipher(key, self._salt).encrypt(password.encode()).decode()

    def password(self, source: DataSource) -> str | None:
        if source.sealed_password:
            return self._unseal(source.sealed_password)
        return _read_from_file(source) if source.password_file else None

    def _unseal(self, sealed: str) -> str:
        from cryptography.fernet import InvalidToken

        for key in self._keys():
            with suppress(InvalidToken):
                return _cipher(key, self._salt).decrypt(sealed).decode()
        raise Fault(
            "missingSecret",
            f"its password is encrypted with a key that this node lacks: set {KEY_VARIABLE} or copy"
            f" {self._key_file} from the node on which it was typed, or type it again",
        )

    def _keys(self) -> list[str]:
        keys = [os.environ.get(KEY_VARIABLE, "")]
        with suppress(OSError):
            keys.append(self._key_file.read_text())
        return [key.strip() for key in keys if key.strip()]

    def _create_key(self) -> str:
        try:
            # A temporary file has mode 0600, and linking it shows a rival the whole key or none.
            with tempfile.NamedTemporaryFile("w", dir=self._key_file.parent) as file, suppress(FileExistsError):
                print(token_urlsafe(32), file=file, flush=True)
                os.fsync(file.fileno())
                os.link(file.name, self._key_file)
            return self._keys()[0]
        except (OSError, IndexError):
            raise Conflict(f"cannot keep a key for passwords in {self._key_file}; set {KEY_VARIABLE}") from None


@lru_cache(maxsize=8)
def _cipher(key: str, salt: bytes) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(urlsafe_b64encode(scrypt(key.encode(), salt=salt, n=2**14, r=8, p=1, dklen=32)))


def _read_from_file(source: DataSource) -> str:
    file = str(source.password_file)
    passwords_in = reader.passwords_in if file.lower().endswith((".dbs", ".xml")) else yaml_reader.passwords_in
    try:
        return passwords_in(file)[source.url, source.user]
    except OSError as error:
        cause = f"which this node cannot read: {error.strerror}"
    except (KickoffError, KeyError):
        cause = "which has changed since it was deployed"
    raise Fault("missingSecret", f"its password is in {file}, {cause}")
