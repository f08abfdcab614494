"""What the readers of YAML and `.dbs` files share: taking a password out of a source, and a few checks."""

import re
from pathlib import Path
from urllib.parse import unquote

from kickoff.dataservices.database_url import is_reference, parse_address, split_password
from kickoff.dataservices.model import MAX_RESULT_DEPTH, DataSource
from kickoff.model.action import Action
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.secrets import OPENING

FilePasswords = dict[tuple[str | None, str | None], str]
"""The literal passwords of a file, by URL and user."""


def without_password(url: str, user: str | None, password: str | None) -> tuple[DataSource, str | None]:
    """A source that is fit to be stored, and the literal password that it lacks."""
    url, in_url = split_password(url.strip())
    if not url.startswith(OPENING):
        parse_address(url)
    password = password or in_url
    if password and is_reference(password):
        return DataSource(url=url, user=user, password=password), None
    return DataSource(url=url, user=user), password


def leave_password(source: DataSource, password: str | None, file: str, passwords: FilePasswords) -> None:
    if password:
        source.password_file = str(Path(file).absolute())
        passwords[source.url, source.user] = password


def ignored_options(source: DataSource) -> str | None:
    """A warning about the URL, if it needs one."""
    ignored = [] if not source.url or source.url.startswith(OPENING) else parse_address(source.url).ignored
    return f"these JDBC options have no effect: {', '.join(ignored)}" if ignored else None


def check_depth(depth: int) -> None:
    if depth > MAX_RESULT_DEPTH:
        raise InvalidInput(f"its fields are nested more than {MAX_RESULT_DEPTH} deep")


def check_recipient(recipient: str) -> str:
    """A `mailto:` address or an HTTP URL. A bare address is taken for the former."""
    recipient = recipient.strip()
    if mail := re.fullmatch(r"(?:mailto:)?([^\s@:/?]+@[^\s:/?]+)|mailto:(\$\{env:\w+\})", recipient, re.IGNORECASE):
        return f"mailto:{unquote(mail[1] or mail[2])}"
    try:
        return str(Action.parse({"url": recipient}).url)
    except InvalidInput:
        raise InvalidInput(f"{quoted(recipient)} should be mailto:name@host or an HTTP URL") from None
