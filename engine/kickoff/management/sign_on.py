"""Sessions for people whom a single sign-on provider has vouched for."""

import re

from kickoff.management import changes, credentials
from kickoff.management.core import Core
from kickoff.model.access import SSO, Actor, Grant
from kickoff.model.clock import HOUR
from kickoff.store import access
from kickoff.store.access import Credential
from kickoff.store.database import Transaction

SESSION_LIFETIME = 12 * HOUR


def open_session(core: Core, subject: str, name: str, grant: Grant | None) -> str | None:
    """Returns its key. With no grant there is none, and they lose what they had."""
    digest, name, now = SSO + credentials.digest(subject), SSO + re.sub(r"[^\w@.+-]", "_", name)[:150], core.now()

    def write(tx: Transaction) -> str | None:
        old = access.of_subject(tx, digest)
        if grant is None:
            if old:
                access.remove(tx, old)
                credentials.record(tx, now, "remove user", old, None)
            return None
        if old is None:
            # Names are only for show. Someone who takes another's at the provider is still someone else.
            own_name = f"{name}-{digest[-6:]}" if access.named(tx, "user", name) else name
            new = credentials.granted(Credential(0, "user", own_name, "viewer", digest, now, None), grant)
            access.add(tx, new)
            credentials.record(tx, now, "add user", None, new)
        elif (new := credentials.granted(old, grant)) != old:
            access.change(tx, new)
            credentials.record(tx, now, "set role", old, new)
        return credentials.open_session(tx, access.of_subject(tx, digest) or new, now + SESSION_LIFETIME)

    with changes.acting_as(Actor("single sign-on", "admin")):
        return core.database.write(write)
