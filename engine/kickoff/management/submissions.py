"""Which of the console's forms have been sent, by their content."""

from kickoff.management.core import Core
from kickoff.management.credentials import digest
from kickoff.store import submissions
from kickoff.store.submissions import Submission


def begin(core: Core, content: str) -> Submission | None:
    """Returns the earlier one, if the same has been sent before."""
    return core.database.write(lambda tx: submissions.add_unless_sent(tx, digest(content), core.clock.now()))


def finish(core: Core, content: str, location: str) -> None:
    """`location` is the page that it has led to."""
    core.database.write(lambda tx: submissions.set_location(tx, digest(content), location))


def forget(core: Core, content: str) -> None:
    """It was refused, and may be sent again."""
    core.database.write(lambda tx: submissions.remove(tx, digest(content)))
