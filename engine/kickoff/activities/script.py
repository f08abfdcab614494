"""The task of an application job of the script type."""

import ast
from pathlib import Path
from typing import Any

from kickoff.activities.task.calls import call
from kickoff.model.context import Context
from kickoff.model.errors import Fault

_ENTRY_POINTS = ("run", "execute", "main")


def run(context: Context) -> Any:
    """Run the script as it is on disk now, with the globals `context` and `database`."""
    path = context.input.pop("$script")
    try:
        tree = ast.parse(Path(path).read_bytes(), path)
    except OSError as error:
        raise Fault("taskNotFound", f"cannot read the script {path}: {error.strerror}") from None
    names = {"__name__": "__main__", "__file__": path, "context": context, "database": context.input["database"]}
    exec(compile(tree, path, "exec"), names)
    if (entry_point := _entry_point(tree)) is None:
        return None
    return call(names[entry_point], {}, context)


def _entry_point(tree: ast.Module) -> str | None:
    """A function that the script leaves for us to call. One that it uses itself must not run a second time."""
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return next((name for name in _ENTRY_POINTS if name in defined - used), None)
