"""Where a browser's request comes from, and where it may be sent on to."""

import re

from flask import request


def page_that_sent_the_form() -> str | None:
    """Its path and query, if it is one of the console's."""
    sender = request.referrer or ""
    path = sender.removeprefix(request.host_url[:-1])
    return path if sender.startswith(request.root_url) and is_local(path) else None


def is_local(address: str) -> bool:
    """Browsers take //host and /\\host for another site, and ignore white space in between."""
    return bool(re.fullmatch(r"/(?![/\\])[!-~]*", address))


def is_from_another_site() -> bool:
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
