"""A database's URL, as users write it."""

import re
from urllib.parse import urlsplit

import sqlalchemy as sa

from kickoff.model.errors import InvalidInput

_BACKENDS = ("sqlite", "postgresql", "postgres", "mysql", "mariadb")
_SEVERAL_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^@]*@)?)([^@/?]*,[^@/?]*)([/?][^@]*|)")


def parse_url(url: object) -> sa.URL:
    try:
        parsed = url if isinstance(url, sa.URL) else _parse(str(url).strip())
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in _BACKENDS:
        examples = "sqlite:///kickoff.db, postgresql://user@host/name or mysql://user@host/name"
        raise InvalidInput(f"should be a URL like {examples}", "db")
    if parsed.password and "@" in f"{parsed.host}{parsed.database}":
        raise InvalidInput("write an @ in the password as %40", "db")
    if parsed.get_backend_name() != "sqlite" and not parsed.database:
        raise InvalidInput("should end with the name of a database, like mysql://user@host/name", "db")
    return parsed


def _parse(url: str) -> sa.URL:
    if not (several := _SEVERAL_HOSTS.fullmatch(url)):
        return sa.make_url(url)
    # libpq takes `one:5432,other:5433`, which SQLAlchemy knows only as options.
    start, hosts, end = several.groups()
    places = [urlsplit(f"//{host}") for host in hosts.split(",")]
    names = ",".join(place.hostname or "" for place in places)
    ports = ",".join(str(place.port or 5432) for place in places)
    return sa.make_url(start + end).update_query_dict({"host": names, "port": ports})


def without_secrets(url: sa.URL, backend: str) -> str:
    host = url.host or ",".join(url.normalized_query.get("host", ())) or None
    return url.set(drivername=backend, host=host, query={}).render_as_string()
