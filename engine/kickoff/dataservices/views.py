"""What Kickoff tells about data services and sources. None of it holds a password."""

from typing import Literal

from kickoff.dataservices.model import Event, Parameter
from kickoff.model.inputs import Model


class OperationView(Model):
    name: str
    """For a resource, its method and path."""
    description: str | None
    sql: str
    source: str
    """The name of its data source."""
    parameters: list[Parameter]
    """Those that a caller gives, under the caller's names."""
    writes: bool
    """Whether its SQL is anything but a plain read."""
    events: list[Event]
    refusal: str | None
    """Why it cannot be run, if it cannot."""


class SourceView(Model):
    name: str
    url: str | None
    user: str | None
    password: Literal["none", "environment", "file", "encrypted"]
    """Where its password is kept."""
    file: str | None
    """The file that defines it. Without one, it was saved through the console or the API, and can be edited there."""


class ServiceView(Model):
    name: str
    description: str | None
    active: bool
    file: str | None
    """The file that defines it. Without one, it was saved through the console or the API, and can be edited there."""
    sources: list[SourceView]
    """Those that it defines for itself."""
    operations: list[OperationView]
    resources: list[OperationView]


class SourceTest(Model):
    ok: bool
    message: str
    """The server's name and version, or why it cannot be used."""
