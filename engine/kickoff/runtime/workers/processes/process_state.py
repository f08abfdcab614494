"""What a run may change in its worker's process: put back where that can be done, and otherwise noticed."""

import _signal  # type: ignore[import-not-found]
import decimal
import gc
import locale
import logging
import os
import random
import resource
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

_SIGNALS = (signal.SIGALRM, signal.SIGCHLD, signal.SIGINT, signal.SIGPIPE, signal.SIGTERM)
_LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_CPU, resource.RLIMIT_FSIZE, resource.RLIMIT_NOFILE)
_seeds = random.SystemRandom()
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
# `dictConfig` and `fileConfig` disable the loggers that exist, and so this one.
_witness = logging.getLogger("kickoff.worker")


def current_folder() -> str:
    """Empty if it has been deleted, as that of an old release may be."""
    try:
        return os.getcwd()  # noqa: PTH109
    except OSError:
        return ""


def _umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask


def _set_environment(wanted: dict[bytes, bytes]) -> None:
    for name in os.environb.keys() - wanted.keys():
        del os.environb[name]
    os.environb.update(wanted)
    time.tzset()


def _set_streams(streams: tuple[Any, ...]) -> None:
    sys.stdin, sys.stdout, sys.stderr = streams


def _set_warnings(filters: list[Any]) -> None:
    warnings.resetwarnings()
    warnings.filters = filters.copy()


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


# All of these are read after every run, so each takes the quickest way: `os.environ.copy` and `signal.getsignal` alone
# would cost as much as the rest of a firing.
_SETTINGS = (
    _Setting(current_folder, os.chdir),
    _Setting(vars(os.environ)["_data"].copy, _set_environment),
    _Setting(_umask, os.umask),
    _Setting(lambda: sys.path.copy(), lambda path: sys.path.__setitem__(slice(None), path)),
    _Setting(lambda: sys.argv.copy(), lambda argv: setattr(sys, "argv", argv.copy())),
    _Setting(lambda: (sys.stdin, sys.stdout, sys.stderr), _set_streams),
    _Setting(sys.getrecursionlimit, sys.setrecursionlimit),
    _Setting(socket.getdefaulttimeout, socket.setdefaulttimeout),
    _Setting(gc.isenabled, lambda is_enabled: gc.enable() if is_enabled else gc.disable()),
    _Setting(partial(locale.setlocale, locale.LC_ALL), partial(locale.setlocale, locale.LC_ALL)),
    _Setting(lambda: warnings.filters.copy(), _set_warnings),  # type: ignore[attr-defined]
    _Setting(partial(signal.getitimer, signal.ITIMER_REAL), lambda _: signal.setitimer(signal.ITIMER_REAL, 0)),
    *(_Setting(partial(_signal.getsignal, int(it)), partial(_signal.signal, int(it))) for it in _SIGNALS),
)


def _logging() -> tuple[object, ...]:
    root = logging.root
    return root.level, root.handlers.copy(), root.manager.disable, _witness.disabled


def _beyond_repair() -> tuple[object, ...]:
    limits = [*map(resource.getrlimit, _LIMITS)]
    return os.geteuid(), os.getegid(), os.getpriority(os.PRIO_PROCESS, 0), limits, sys.gettrace(), sys.stdout.closed


def _is_short_of_descriptors() -> bool:
    try:
        os.close(lowest_free := os.open("/", os.O_RDONLY))
    except OSError:
        return True
    return lowest_free > os.sysconf("SC_OPEN_MAX") // 2


def conventions() -> tuple[object, ...]:
    """What a module may set as it is imported, and what would silently change the results of other modules' tasks."""
    arithmetic = decimal.getcontext()
    folder = current_folder()
    return folder, _umask(), locale.setlocale(locale.LC_ALL), arithmetic.prec, arithmetic.rounding, _witness.disabled


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):  # macOS has no `waitid` before Python 3.13
        return False
    return True


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_BYTES


class ProcessState:
    """How the process was once users' modules had been imported. What they do as they load is theirs to keep."""

    def __init__(self, memory_limit: int) -> None:
        self._settings = [setting.read() for setting in _SETTINGS]
        self._logging = _logging()
        self._beyond_repair = _beyond_repair()
        self._had_children = _has_children()
        self._memory_limit = memory_limit
        self._memory_of_imports = _peak_memory()

    def is_changed(self) -> bool:
        return self._settings != [setting.read() for setting in _SETTINGS]

    def put_back(self) -> bool:
        """False if that has failed. Only the main thread can put everything back."""
        try:
            for setting, wanted in zip(_SETTINGS, self._settings, strict=True):
                if setting.read() != wanted:
                    setting.write(wanted)
        except (OSError, ValueError, TypeError, locale.Error):
            return False
        return True

    def has_grown(self) -> bool:
        return _peak_memory() - self._memory_of_imports > self._memory_limit

    def is_beyond_repair(self) -> bool:
        return _beyond_repair() != self._beyond_repair or _is_short_of_descriptors()

    def has_leftovers(self) -> bool:
        """Processes that a run has left must not be killed with a later run, nor its logging apply to one."""
        return _logging() != self._logging or (not self._had_children and _has_children())


def reseed() -> None:
    """Or a run that has seeded `random` would give the next one the same numbers every time."""
    random.seed(_seeds.getrandbits(128))


def wait_for_threads(earlier: Collection[threading.Thread], seconds: float) -> list[threading.Thread]:
    """Wait for the new threads for which Python would wait at its exit, and return those that outlast that."""
    deadline = time.monotonic() + seconds
    while (new := [it for it in threading.enumerate() if it not in earlier and _is_work(it)]) and (
        left := deadline - time.monotonic()
    ) > 0:
        new[0].join(left)
    return new


def _is_work(thread: threading.Thread) -> bool:
    """An executor's threads live as long as the executor, which may be a module's."""
    owner = getattr(thread, "_target", None) or type(thread)
    return not (thread.daemon or str(getattr(owner, "__module__", "")).startswith("concurrent.futures"))
