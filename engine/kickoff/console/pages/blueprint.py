"""The blueprint on which every page is registered, and the ways from one page to another."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, flash, redirect, request, url_for
from werkzeug import Response

from kickoff.console.pages.display import viewers_clock
from kickoff.model.clock import to_instant
from kickoff.model.errors import InvalidInput, within
from kickoff.model.values import shorten
from kickoff.timing.durations import parse_duration
from kickoff.timing.moments import parse_moment

pages = Blueprint("pages", __name__)

_PAGE_SIZE = 50
_LONGEST_MESSAGE = 600  # it travels in the session's cookie


def tell(message: str, tone: str = "ok") -> None:
    """Show a message at the top of the next page."""
    flash(shorten(message, _LONGEST_MESSAGE), tone)


def go_to(page: str, **values: Any) -> Response:
    return redirect(url_for(f"pages.{page}", **values), 303)


def here(**changes: str | None) -> str:
    """This page's URL, with some arguments of its query changed. None removes one."""
    query = {name: value for name, value in {**request.args.to_dict(), **changes}.items() if value}
    return f"{url_for(str(request.endpoint), **request.view_args or {})}?{urlencode(query)}".removesuffix("?")


def paging() -> dict[str, Any]:
    return {"limit": _PAGE_SIZE, "cursor": request.args.get("cursor")}


def listing() -> dict[str, Any]:
    """For a list that is counted, and can be sorted."""
    return {**paging(), "sort": request.args.get("sort") or "newest", "counted": True}


def typed(*names: str) -> dict[str, Any]:
    """Filters in the query. Times are read in the viewer's zone."""
    filters: dict[str, Any] = {name: request.args.get(name, "").strip() or None for name in names}
    for name in ("since", "until"):
        if text := filters.get(name):
            filters[name] = typed_moment(name, text)
    return filters


def typed_moment(name: str, text: str) -> str:
    """`since` or `until`. A time gets the viewer's zone, and a duration is left to the engine."""
    with suppress(InvalidInput):
        parse_duration(text)
        return text
    with within(name):
        clock = viewers_clock()
        return parse_moment(text, clock.zone, to_instant(clock.now), end_of_day=name == "until").isoformat()
