"""Trying users' code in a process of its own, as a new worker would run it."""

import os
import pickle
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import machinery
from pathlib import Path
from typing import NoReturn

import orjson

from kickoff.activities.task.hooks import set_up_django
from kickoff.model.faults import to_fault

_SECONDS_FOR_EACH = 60

Trial = Callable[[], str | None]


def try_apart(trials: Iterable[Trial], folders: Sequence[str]) -> Iterator[str | None]:
    """For each, the cause that it returns or raises, or None. Modules are also looked for in `folders`."""
    with tempfile.TemporaryDirectory() as scratch:
        given, answers = Path(scratch, "trials"), Path(scratch, "answers")
        with given.open("wb") as file:
            count = sum(bool(file.write(pickle.dumps(trial))) for trial in trials)
        done = 0
        while done < count:  # code that ends its process spoils only its own trial
            answers.write_bytes(b"")
            subprocess.run(
                [sys.executable, "-B", "-m", __name__, given, answers, str(done), *sys.path, *folders],
                env={"PYTHONHASHSEED": "0", **os.environ},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=False,
            )
            found = [*map(orjson.loads, answers.read_bytes().splitlines())]
            if done + len(found) < count:
                found.append(f"the code crashes, or stands still for {_SECONDS_FOR_EACH} seconds")
            done += len(found)
            yield from found


class _Uncached(machinery.SourceFileLoader):
    """Cached bytecode is trusted by its file's size and the second of its last change, which an edit may not alter."""

    def path_stats(self, path: str) -> NoReturn:
        raise OSError


def _finder_of_users_code(folder: str) -> machinery.FileFinder:
    """What is installed keeps its bytecode, since compiling it all takes seconds."""
    installed = [sysconfig.get_path(it) for it in ("stdlib", "purelib", "platlib")] + [str(Path(__file__).parents[2])]
    if not Path(folder).is_dir() or any(map(Path(folder).is_relative_to, installed)):
        raise ImportError
    return machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_Uncached, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


def _main(given: str, answers: str, first: str, *path: str) -> None:
    sys.path[:] = path
    sys.path_hooks.insert(0, _finder_of_users_code)
    sys.path_importer_cache.clear()
    set_up_django()
    with Path(given).open("rb") as file, Path(answers).open("wb", buffering=0) as out:
        for _ in range(int(first)):
            pickle.load(file)
        while file.peek(1):
            trial = pickle.load(file)
            signal.alarm(_SECONDS_FOR_EACH)
            try:
                cause = trial()
            except BaseException as error:
                cause = str(to_fault(error))
            out.write(orjson.dumps(cause, option=orjson.OPT_APPEND_NEWLINE))
    os._exit(0)  # whatever threads the user's modules have started


if __name__ == "__main__":
    _main(*sys.argv[1:])
