"""The texts that only admins may read, which a run's errors may repeat."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from kickoff.model.errors import MASK, NotFound, StoreError
from kickoff.model.redaction import credentials_in, requests_in
from kickoff.model.secrets import masked
from kickoff.model.values import EXCERPT_LENGTH, Fields
from kickoff.runtime.catalog import Catalog

# An input may hold a million texts, and a node's loop must not stand still for them.
_MOST_TEXTS = 3000


def hidden_texts(catalog: Catalog, requests: list[Fields]) -> Iterator[str]:
    """Those of the processes that they call too, since a child's fault and output come back to its caller."""
    called = set()
    for request in requests:
        yield from credentials_in(request)
        if isinstance(process := request.get("process"), str) and process not in called:
            called.add(process)
            with suppress(NotFound):
                requests += requests_in(catalog.document(catalog.newest_id("process", process)).body)


def for_others(error: str, catalog: Catalog, definition: int, input: Fields) -> str:
    """An instance's error as it may go into the node's log, an alert or a span, which no role guards."""
    try:
        deployed = catalog.deployed(definition)
        requests = [] if deployed.is_a_function else [*requests_in(catalog.document(deployed.id).body)]
        requests.append(input["schedule"] if deployed.process.is_schedule else {"input": input})
        texts = {text[:EXCERPT_LENGTH] for text in islice(hidden_texts(catalog, requests), _MOST_TEXTS)}
        return str(masked(error, texts))
    except StoreError:
        return MASK
