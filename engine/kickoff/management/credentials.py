"""What users with a password, users of single sign-on, and tokens have in common."""

import hashlib
import secrets

from kickoff.management import changes
from kickoff.model.access import Grant
from kickoff.model.clock import Instant
from kickoff.model.values import clean
from kickoff.store import access
from kickoff.store.access import Credential
from kickoff.store.database import Transaction


def digest(secret: str) -> str:
    """For secrets too long to guess, which need no slow hash."""
    return hashlib.sha256(clean(secret).encode()).hexdigest()


def granted(credential: Credential, grant: Grant) -> Credential:
    return credential._replace(role=grant.role, group_names="\n".join(grant.groups) or None)


def open_session(tx: Transaction, user: Credential, expires_at: Instant) -> str:
    """Returns its key."""
    key = secrets.token_urlsafe()
    access.open_session(tx, digest(key), user, expires_at)
    return key


def record(tx: Transaction, now: Instant, action: str, old: Credential | None, new: Credential | None) -> None:
    before, after = (it and {"role": it.role, **({"groups": it.groups} if it.groups else {})} for it in (old, new))
    [name] = {it.name for it in (old, new) if it}
    target = f"{name} as {new.role}" if new and before != after else name
    changes.record(tx, now, action, target, before=before, after=after)
