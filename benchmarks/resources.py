"""What a process uses, as Linux tells it."""

import os
from pathlib import Path

import psutil

_TICKS = os.sysconf("SC_CLK_TCK")


def cpu_seconds(pid):
    """With that of its workers, those that have ended too."""
    node = psutil.Process(pid)
    return sum(sum(it.cpu_times()[:4]) for it in (node, *node.children(recursive=True)))


def machine_cpu_seconds():
    """Busy time on all cores."""
    user, nice, system, _idle, _iowait, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / _TICKS


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
