"""What can be told about a folder's Python files without running them."""

import ast
import symtable
import sys
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

from kickoff.model.contents import read_bytes
from kickoff.model.definition import Reading
from kickoff.model.errors import InvalidInput, quoted, suggestion

_EVERY_MODULE_HAS = ("__doc__", "__file__", "__name__", "__package__", "__path__", "__spec__")


class BrokenCode(InvalidInput):
    """While a folder has such an error, its node keeps the Python that it had."""


def read_python(path: Path) -> Reading:
    _parse(path)
    return Reading()


class Modules:
    """Those that are imported from some folders."""

    def __init__(self, folders: Iterable[str]) -> None:
        self._folders = [*map(Path, folders)]
        self._files: dict[str, Path] = {}
        self._names: dict[str, Collection[str] | None] = {}
        self._members: dict[tuple[str, str], Collection[str]] = {}
        self.options: dict[str, list[str]] = {}
        """By task: the options that `@task` gives it."""
        self.of_tasks: dict[str, Path] = {}
        """Those that tasks have been checked in, with their files."""

    def check(self, task: str) -> None:
        """Raises `BrokenCode` if the task's module is here, and cannot have it."""
        module, _, path = task.partition(":")
        name, *inner = path.split(".")
        if lack := self._lack(module, name):
            raise BrokenCode(lack)
        if module in self._files:
            self.of_tasks[module] = self._files[module]
        if inner and (known := self._members.get((module, name))) and inner[0] not in known:
            raise BrokenCode(f"the class {name} has no {quoted(inner[0])}{suggestion(inner[0], known)}")

    def _lack(self, module: str, name: str) -> str | None:
        if module not in self._names:
            self._read(module)
        names = self._names[module]
        if names is None or name in names or name in _EVERY_MODULE_HAS:
            return None
        return f"the module {module} has no {quoted(name)}{suggestion(name, names)}"

    def _read(self, module: str) -> None:
        """What it imports from its neighbours is checked too."""
        if (file := self._find(module)) is None:
            self._names[module] = None
            return
        tree = _parse(file)
        self._files[module], self._names[module] = file, _top_level_names(tree, file)
        self._members |= {(module, name): members for name, members in _class_members(tree).items()}
        self.options |= {f"{module}:{name}": options for name, options in _task_options(tree)}
        package = module if file.name == "__init__.py" else module.rpartition(".")[0]
        for node in (it for it in tree.body if isinstance(it, ast.ImportFrom)):
            with suppress(ImportError):  # a relative import that leads out of the folder
                source = resolve_name("." * node.level + (node.module or ""), package)
                for name in {alias.name for alias in node.names} - {"*"}:
                    if lack := self._lack(source, name):
                        raise BrokenCode(lack, file=str(file), line=node.lineno)

    def _find(self, module: str) -> Path | None:
        parts = module.split(".")
        installed = PathFinder.find_spec(parts[0], sys.path)
        for folder in self._folders:
            if installed and installed.origin and not Path(installed.origin).is_relative_to(folder):
                continue
            for file in (folder.joinpath(*parts, "__init__.py"), folder.joinpath(*parts[:-1], f"{parts[-1]}.py")):
                if file.is_file():
                    return file
        return None


def _parse(path: Path) -> ast.Module:
    source = read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, path)
            compile(tree, path, "exec", dont_inherit=True)  # finds more, such as a `return` outside a function
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause, line = getattr(error, "msg", error), getattr(error, "lineno", None)
        raise BrokenCode(f"is not valid Python: {cause}", file=str(path), line=line or 1) from None
    return tree


def _top_level_names(tree: ast.Module, path: Path) -> set[str] | None:
    """None if the module may make names as it runs."""
    names: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.alias(name="*") | ast.Name(id="globals" | "exec") | ast.Attribute(attr="modules"):
                return None
            case ast.Global():
                names.update(node.names)
    symbols = symtable.symtable(ast.unparse(tree), str(path), "exec").get_symbols()
    names.update(it.get_name() for it in symbols if it.is_assigned() or it.is_imported())
    if path.name == "__init__.py":
        names.update(it.stem for it in path.parent.iterdir())
    return None if "__getattr__" in names else names


def _task_options(tree: ast.Module) -> Iterator[tuple[str, list[str]]]:
    for function in (it for it in tree.body if isinstance(it, ast.FunctionDef | ast.AsyncFunctionDef)):
        for call in function.decorator_list:
            if isinstance(call, ast.Call) and ast.unparse(call.func) in ("task", "kickoff.task"):
                yield function.name, [it.arg for it in call.keywords if it.arg]


def _class_members(tree: ast.Module) -> dict[str, set[str]]:
    """What each class may have at most. Those that get members from elsewhere, or may do, are left out."""
    nodes = [*ast.walk(tree)]
    if any(isinstance(it, ast.Name) and it.id == "setattr" for it in nodes):
        return {}
    assigned = {it.attr for it in nodes if isinstance(it, ast.Attribute) and isinstance(it.ctx, ast.Store)}
    bound = Counter(_names_bound(tree))
    classes = {"object": {*dir(type), *assigned}}
    for it in tree.body:
        if isinstance(it, ast.ClassDef) and bound[it.name] == 1 and not it.keywords:
            bases = {"object", *map(ast.unparse, it.bases)}
            if bases <= classes.keys() and all("dataclass" in ast.unparse(other) for other in it.decorator_list):
                classes[it.name] = {*_names_bound(it)}.union(*(classes[base] for base in bases))
    return classes


def _names_bound(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.alias():
                yield node.asname or node.name
