"""Starting an instance that needs no other row. Programs do that often, so it takes as few statements as can be."""

from kickoff.store import changes, definitions, instances
from kickoff.store.changes import Change
from kickoff.store.database import Database, Transaction
from kickoff.store.moves import Created
from kickoff.store.waking import DUE_IN, WORK


def start(database: Database, new: Created, change: Change, newest_definition: int) -> int | None:
    """Store it and the change that tells of it, and return its id. None if anything has been deployed meanwhile."""

    def in_one_statement(tx: Transaction) -> int | None:
        tx.ring(DUE_IN[new.lane] if new.wake_at == change.at else WORK)
        columns, [row] = instances.without_defaults([new])
        id: int | None = tx.sql(
            f"WITH new AS (INSERT INTO kickoff_instances ({', '.join(columns)}) SELECT {', '.join('?' * len(row))}"
            " WHERE (SELECT max(id) FROM kickoff_definitions) = ? RETURNING id)"
            " INSERT INTO kickoff_changes (at, actor, action, new, target, chain)"
            " SELECT ?, ?, ?, ?, id || '.1', id FROM new RETURNING chain",
            *(*row, newest_definition, change.at, change.actor, change.action, change.new),
        ).scalar()
        return id

    def in_a_transaction(tx: Transaction) -> int | None:
        if definitions.newest_id(tx) != newest_definition:
            return None
        tx.ring(DUE_IN[new.lane] if new.wake_at == change.at else WORK)
        [id] = instances.create(tx, [new])
        changes.append(tx, [change._replace(target=f"{id}.1", chain=id)])
        return id

    return (
        database.write_alone(in_one_statement) if database.dialect.chains_writes else database.write(in_a_transaction)
    )
