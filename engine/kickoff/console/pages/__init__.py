"""The console's HTML pages."""

from typing import get_args

from flask import Flask

from kickoff.console.pages import (  # noqa: F401  (importing a module registers its pages)
    access,
    data_editing,
    data_services,
    definitions,
    home,
    instances,
    login,
    once,
    pools,
    repairs,
    schedules,
    sending,
    starting,
)
from kickoff.console.pages.blueprint import here, pages
from kickoff.console.pages.display import FILTERS, viewers_clock
from kickoff.console.pages.errors import error_page
from kickoff.console.security import current_actor
from kickoff.model.views import MOST_COUNTED, Outcome, ScheduleStatus


def register(app: Flask) -> None:
    jinja = app.jinja_env
    jinja.trim_blocks = jinja.lstrip_blocks = True
    jinja.filters.update({function.__name__: function for function in FILTERS})
    jinja.globals.update(
        clock=viewers_clock,
        here=here,
        once=once.new_mark,
        viewer=current_actor,
        MOST_COUNTED=MOST_COUNTED,
        OUTCOMES=get_args(Outcome),
        STATUSES=get_args(ScheduleStatus),
    )
    app.register_blueprint(pages)
    app.register_error_handler(Exception, error_page)
