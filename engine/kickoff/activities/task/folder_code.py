"""Importing a served folder's modules as they were when last found sound, whatever is on the disk by now."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import ClassVar


class FolderCode:
    """An import finder that stands just ahead of Python's own for `sys.path`, and defers to it for other folders."""

    installed: ClassVar[tuple["FolderCode", ...]] = ()
    """The newest of each folder."""

    def __init__(self, folder: str, sources: Mapping[str, bytes]) -> None:
        self.folder = folder
        self.sources = sources
        """The content of each file, by its path."""

    def install(self) -> None:
        """Take the place of the folder's earlier code, for modules that are imported from now on."""
        if self.folder not in sys.path:
            sys.path.append(self.folder)  # last, so that an email.py cannot stand in for Python's own
        finders = [it for it in sys.meta_path if not (isinstance(it, FolderCode) and it.folder == self.folder)]
        finders.insert(finders.index(PathFinder), self)
        sys.meta_path[:] = finders
        FolderCode.installed = tuple(it for it in finders if isinstance(it, FolderCode))
        importlib.invalidate_caches()

    def import_module(self, name: str) -> None:
        self.install()
        importlib.import_module(name)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        base = Path(self.folder, *name.split("."))
        file = next((it for it in (str(base / "__init__.py"), f"{base}.py") if it in self.sources), None)
        if file is None:
            return None
        usual = PathFinder.find_spec(name, path)
        if usual and usual.origin and Path(usual.origin).resolve() != Path(file).resolve():
            return None  # an installed package of the same name
        return spec_from_file_location(name, file, loader=_Loader(name, file, self.sources[file]))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)
