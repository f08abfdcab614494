"""The blueprint on which every page is registered, and the ways from one page to another."""

from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, flash, redirect, request, url_for
from werkzeug import Response

from kickoff.model.values import shorten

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
