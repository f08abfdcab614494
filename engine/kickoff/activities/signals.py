"""Signal handlers for a process in which users' code may fork."""

import os
import signal
import threading
from collections.abc import Callable, Collection


def handle_signals(numbers: Collection[signal.Signals], handler: Callable[..., None]) -> None:
    """In this process only: one that a task forks, as multiprocessing does, has to end when it is told to."""
    for number in numbers:
        signal.signal(number, handler)
    inherited = [*numbers]
    forking = threading.local()

    def hold() -> None:
        # A signal that came before the child had its handlers back would be lost.
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)

    def release() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def restore() -> None:
        while inherited:
            number = inherited.pop()
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
        release()

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=hold, after_in_parent=release, after_in_child=restore)
