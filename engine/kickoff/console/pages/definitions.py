"""What is deployed."""

from contextlib import suppress

from flask import render_template, request

from kickoff.console.pages import diagram
from kickoff.console.pages.blueprint import pages
from kickoff.console.security import current_engine, requires
from kickoff.model.definition import DefinitionKind
from kickoff.model.errors import InvalidInput


@pages.get("/definitions")
@requires("viewer")
def definitions() -> str:
    deployed = current_engine().definitions
    return render_template("definitions.html", definitions=deployed.list(), problems=deployed.problems())


@pages.get("/definitions/<any(process,dataService,dataSource,pool,calendar):kind>/<name>")
@requires("viewer")
def definition(kind: DefinitionKind, name: str) -> str:
    deployed = current_engine().definitions
    found, process = deployed.get(kind, name, request.args.get("version", type=int)), None
    if kind == "process":
        with suppress(InvalidInput):  # a version that no longer compiles still has its source
            process = deployed.process(name, found.version)
    drawing = process and diagram.draw(process)
    return render_template("definition.html", definition=found, process=process, drawing=drawing)
