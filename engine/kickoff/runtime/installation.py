"""What is read once, when a database is opened."""

from hashlib import sha256
from importlib import resources
from typing import NamedTuple

from kickoff.model.clock import Clock
from kickoff.model.definition import TIMER_KICKOFF, Document
from kickoff.store import definitions, nodes, settings
from kickoff.store.database import Database, Transaction


class Installation(NamedTuple):
    id: str
    """It begins every idempotency key."""
    timer_kickoff: int
    """The id of this release's TimerKickoff among the definitions."""


def open_installation(database: Database, clock: Clock) -> Installation:
    """Also sets `clock` by what the database knows of the time."""
    source = resources.files("kickoff.workflows").joinpath("timer_kickoff.yaml").read_bytes()
    # Noting its id under the file's digest spares short commands the reading of YAML.
    noted_as = f"{TIMER_KICKOFF} {sha256(source).hexdigest()}"

    def store_timer_kickoff(tx: Transaction) -> str:
        from kickoff.languages.yaml.text import load_yaml

        definitions.lock(tx)
        body = load_yaml(source)["processes"][TIMER_KICKOFF]
        definitions.add(tx, Document("process", TIMER_KICKOFF, "yaml", body), clock.now())
        settings.put(tx, noted_as, id := str(definitions.versions(tx, "process", TIMER_KICKOFF, 1)[0].id))
        return id

    with database.reading() as tx:
        nodes.align(tx, clock)
        found = settings.get_all(tx, settings.INSTALLATION, settings.CERTAIN_TIME, noted_as)
    if settings.CERTAIN_TIME in found:
        clock.vouch_for(int(found[settings.CERTAIN_TIME]))
    return Installation(found[settings.INSTALLATION], int(found.get(noted_as) or database.write(store_timer_kickoff)))
