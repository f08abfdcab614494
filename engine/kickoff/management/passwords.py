"""Password hashing, by scrypt."""

import hmac
import secrets
import unicodedata

from kickoff.model.values import clean

METHOD = "scrypt:32768:8:1"

# Basic authentication sends the password with every request, and scrypt takes a tenth of a second. So the last
# password that matched each digest is remembered, under a key that never leaves this process.
_KEY = secrets.token_bytes()
_matched: dict[str, bytes] = {}


def digest(password: str) -> str:
    from werkzeug.security import generate_password_hash  # slow to import, and most commands hash nothing

    return generate_password_hash(_normal(password), METHOD)


def matches(stored: str | None, password: str) -> bool:
    """With no stored digest it takes just as long, so that the time does not tell which users exist."""
    from werkzeug.security import check_password_hash

    stored = stored or f"{METHOD}$nobody$"
    mark = hmac.digest(_KEY, f"{stored}{_normal(password)}".encode(), "sha256")
    if hmac.compare_digest(_matched.get(stored, b""), mark) or check_password_hash(stored, _normal(password)):
        _matched[stored] = mark
        return True
    return False


def _normal(password: str) -> str:
    """Keyboards differ in how they compose an accented letter."""
    return unicodedata.normalize("NFC", clean(password))
