"""The REST API."""

from importlib import import_module

from flask import Blueprint, Flask

from kickoff.console.api.routes import ROUTES
from kickoff.console.security import requires

# Each module declares its routes as it is imported.
_SUBJECTS = (
    "schedules",
    "instances",
    "repairs",
    "insight",
    "definitions",
    "data_services",
    "messages",
    "pools",
    "access",
    "openapi",
)


def register(app: Flask) -> None:
    for subject in _SUBJECTS:
        import_module(f"{__name__}.{subject}")
    blueprint = Blueprint("api", __name__, url_prefix="/api")
    for route in ROUTES:
        view = requires(route.role)(route.answer)
        blueprint.add_url_rule(route.path, route.name, view, methods=[route.method], strict_slashes=False)
    app.register_blueprint(blueprint)
