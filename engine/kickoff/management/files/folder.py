"""Finding the files of a definitions folder."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from kickoff.importers.openwga import CSCONFIG
from kickoff.management.files.readers import is_known
from kickoff.model.contents import BUILD_FOLDERS

MAX_ENTRIES = 200_000

_PASSED_OVER = ("__pycache__", "node_modules", "lost+found", *BUILD_FOLDERS)

Stamp = tuple[int, int, int, int]


class Listing(NamedTuple):
    files: dict[str, Stamp]
    """A file's stamp changes whenever its content may have."""
    unreadable: dict[str, str]
    """Files and folders, each with the cause."""


def list_folder(folder: str) -> Listing:
    """Links are followed but not resolved, so a file keeps its path when a ConfigMap or a release link is swapped."""
    listing, pending, seen, count = Listing({}, {}), [folder], set(), 0
    while pending:
        current = pending.pop()
        try:
            status = Path(current).stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            entries = _entries(current, is_root=current == folder)
        except OSError as error:
            listing.unreadable[current] = f"cannot be read: {error.strerror}"
            continue
        if (count := count + len(entries)) > MAX_ENTRIES:
            return Listing({}, {folder: f"holds more than the limit of {MAX_ENTRIES:,} files"})
        own_name = Path(current).name
        for entry in entries:
            if _is_folder(entry):
                pending.append(entry.path)
            elif is_known(own_name, entry.name):
                _add(listing, entry)
    return listing


def _entries(folder: str, is_root: bool) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        entries = {entry.name: entry for entry in found}
    if "pyvenv.cfg" in entries and not is_root:
        return []
    if CSCONFIG.parts[0] in entries and Path(folder, CSCONFIG).is_file():
        # An OpenWGA design. Its other XML and YAML files belong to the web site.
        with os.scandir(Path(folder, CSCONFIG.parent)) as found:
            return [entry for entry in found if entry.name == CSCONFIG.name]
    # Backups such as jobs.yaml~ and jobs.yaml.bak fit no reader's pattern.
    names = [name for name in entries if not name.startswith((".", "#", "~")) and not name.endswith("~")]
    return [entries[name] for name in sorted(names, reverse=True) if name not in _PASSED_OVER]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads in a circle
        return False


def _add(listing: Listing, entry: os.DirEntry[str]) -> None:
    try:
        status = entry.stat()
    except OSError as error:
        listing.unreadable[entry.path] = f"cannot be read: {error.strerror}"
        return
    if not entry.path.isprintable():
        listing.unreadable[entry.path] = "its name holds a control character, or is not UTF-8"
    elif stat.S_ISREG(status.st_mode):
        listing.files[entry.path] = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
