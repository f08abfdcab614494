"""Repeating what workers log and print in their node's own output."""

import logging
import sys
from contextlib import suppress

log = logging.getLogger("kickoff.runs")

_LEVELS = {name.lower(): level for name, level in logging.getLevelNamesMapping().items()}


def echo(whose: str, source: str, text: str) -> None:
    if not text:
        return
    if source in _LEVELS:
        log.log(_LEVELS[source], "%s: %s", whose, text.removesuffix("\n"))
    elif stream := sys.stderr if source == "stderr" else sys.stdout:
        with suppress(OSError, ValueError):
            stream.write(text)
            stream.flush()
