"""Takes large values out of the JSON that is stored, so that each is written once however often the state is.

A large value leaves null in its place, and the document's `apart` lists each such place with the value's name. Values
never change, so one that has been stored is recognised by its identity. A list in a frame's data may grow or shrink at
its end, and only what it gains is written.
"""

import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from hashlib import blake2b
from operator import getitem
from typing import Any, NamedTuple

import orjson

from kickoff.model.values import Fields, Json

# In bytes. A state is written again and again, and a step or a record only once.
LARGE_IN_A_STATE = 2048
LARGE_IN_A_RECORD = 65_536
_SMALL_STATE = 4 * LARGE_IN_A_STATE
# A request or a reply is a few fields around one large value, which other places may hold too.
_FEW_FIELDS = 16
_DEEPEST_SPLIT = 3
# In characters. A row must fit MySQL's usual packet of 16 MiB.
_PART_LENGTH = 3_000_000

Path = tuple[str | int, ...]


class Part(NamedTuple):
    name: str
    part: int
    content: str
    """A piece of a value's JSON. A list that grows has a line for each save: the items that it gained, as a list."""
    is_result: int | None = None


class _Split(NamedTuple):
    value: Json
    rest: Json
    """What is left of `value` without its large parts."""
    names: tuple[tuple[Path, str], ...]
    """Those parts, by their place in it."""


class _Growing(NamedTuple):
    name: str
    parts: int
    items: list[Json]
    """It is only ever added to, and is shared with later saves, which may not have been committed."""
    length: int
    """How many of those are stored. The live list may have fewer."""
    live: list[Json]


@dataclass
class Stored:
    """The large values of one instance that are in the database, by the identity that they have in memory."""

    values: dict[int, _Split] = field(default_factory=dict)
    lists: dict[int, _Growing] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    size: int = 0
    """Of their JSON. It may include some that have since been dropped."""


NOTHING = Stored()


class Packer:
    """Packs the documents of one save. If that save is committed, `after` is what the next one starts from."""

    def __init__(self, before: Stored) -> None:
        self.before = before
        self.after = Stored(size=before.size)
        self.new: dict[tuple[str, int], Part] = {}
        self.results: set[str] = set()
        """The values that finished steps refer to."""
        self._apart: list[Sequence[Any]] = []

    def state(self, document: Fields) -> str:
        if not self.before.names and len(text := orjson.dumps(document)) <= _SMALL_STATE:
            return text.decode()
        frames = self._frames(document["frames"], "frames")
        packed = {**document, "input": self._each(document["input"], "input"), "frames": frames}
        packed |= self._recovery(document)
        if progress := document.get("progress"):
            calls = [
                (*call[:3], self._value(call[3], "progress", "calls", n, 3), *call[4:])
                for n, call in enumerate(progress["calls"])
            ]
            packed["progress"] = {**self._progress(progress, "progress"), "calls": calls}
        return self._finish(packed)

    def record(self, document: Fields) -> str:
        if not self.before.names and len(text := orjson.dumps(document)) <= LARGE_IN_A_RECORD:
            return text.decode()
        packed = {**self._progress(document), "input": self._each(document["input"], "input")}
        return self._finish(packed | self._recovery(document))

    def step(self, trail: list[Fields]) -> str:
        if len(text := orjson.dumps({"trail": trail})) <= LARGE_IN_A_STATE:
            return text.decode()
        packed = {"trail": self._trail(trail, "trail")}
        self.results.update(name for _, name in self._apart)
        return self._finish(packed)

    def _finish(self, document: Fields) -> str:
        apart, self._apart = self._apart, []
        return orjson.dumps({**document, "apart": apart} if apart else document).decode()

    def _frames(self, frames: list[Json], *path: str | int) -> list[Json]:
        return [
            (*frame[:3], self._data(frame[3], *path, n, 3), self._each(frame[4], *path, n, 4), *frame[5:])
            for n, frame in enumerate(frames)
        ]

    def _recovery(self, document: Fields) -> Fields:
        if not (recovery := document.get("recovery")):
            return {}
        checkpoints = [
            {
                **checkpoint,
                "frames": self._frames(checkpoint["frames"], "recovery", "checkpoints", n, "frames"),
                "values": self._each(checkpoint["values"], "recovery", "checkpoints", n, "values"),
            }
            for n, checkpoint in enumerate(recovery["checkpoints"])
        ]
        pending = self._each(recovery["pending"], "recovery", "pending")
        return {"recovery": {**recovery, "checkpoints": checkpoints, "pending": pending}}

    def _progress(self, progress: Fields, *path: str) -> Fields:
        return {
            **progress,
            **{key: self._value(progress.get(key), *path, key) for key in ("output", "fault", "successor")},
            "variables": self._each(progress.get("variables", {}), *path, "variables"),
            "trail": self._trail(progress["trail"], *path, "trail"),
        }

    def _trail(self, trail: list[Fields], *path: str) -> list[Fields]:
        return [
            {**entry, "output": self._value(entry["output"], *path, n, "output")} if "output" in entry else entry
            for n, entry in enumerate(trail)
        ]

    def _each(self, values: Fields | None, *path: str | int) -> Fields | None:
        return values and {name: self._value(value, *path, name) for name, value in values.items()}

    def _data(self, data: Json, *path: str | int) -> Json:
        if isinstance(data, dict):
            return {key: (self._list if type(it) is list else self._value)(it, *path, key) for key, it in data.items()}
        return self._list(data, *path) if isinstance(data, list) else data

    def _value(self, value: Json, *path: str | int) -> Json:
        split = self._split(value, 0)
        self._apart += [((*path, *place), name) for place, name in split.names]
        return split.rest

    def _split(self, value: Json, depth: int) -> _Split:
        if not isinstance(value, str | list | dict):
            return _Split(value, value, ())
        if (split := self.after.values.get(id(value)) or self.before.values.get(id(value))) is None:
            if len(text := orjson.dumps(value)) <= LARGE_IN_A_STATE:
                return _Split(value, value, ())
            split = self._split_fields(value, depth) or self._take_out(value, text)
        self.after.values[id(value)] = split
        self.after.names.update(name for _, name in split.names)
        return split

    def _split_fields(self, value: Json, depth: int) -> _Split | None:
        if not isinstance(value, dict) or len(value) > _FEW_FIELDS or depth == _DEEPEST_SPLIT:
            return None
        sizes = (len(orjson.dumps(item)) for item in value.values() if id(item) not in self.before.values)
        if sum(size for size in sizes if size <= LARGE_IN_A_STATE) > LARGE_IN_A_STATE:
            return None
        splits = {key: self._split(item, depth + 1) for key, item in value.items()}
        names = tuple(((key, *place), name) for key, split in splits.items() for place, name in split.names)
        return _Split(value, {key: split.rest for key, split in splits.items()}, names)

    def _take_out(self, value: Json, text: bytes) -> _Split:
        name = blake2b(text, digest_size=16).hexdigest()
        if name not in self.before.names:
            self._add_parts(name, 0, text.decode())
        return _Split(value, None, (((), name),))

    def _add_parts(self, name: str, parts: int, text: str) -> int:
        """Returns how many the value then has."""
        self.after.size += len(text)
        for start in range(0, len(text), _PART_LENGTH):
            self.new[name, parts] = Part(name, parts, text[start : start + _PART_LENGTH])
            parts += 1
        return parts

    def _list(self, live: list[Json], *path: str | int) -> list[Json] | None:
        stored = self.before.lists.get(id(live))
        shared = min(len(live), stored.length) if stored else 0
        if not (stored and shared and live[shared - 1] is stored.items[shared - 1]):
            stored, shared = _Growing(secrets.token_hex(8), 0, [], 0, live), 0
        if len(live) > shared:
            text = orjson.dumps(live[shared:])
            if not stored.parts and len(text) <= LARGE_IN_A_STATE:
                return live
            parts = self._add_parts(stored.name, stored.parts, f"{text.decode()}\n")
            stored.items[shared:] = live[shared:]
            stored = _Growing(stored.name, parts, stored.items, len(live), live)
        elif not stored.parts:
            return live
        self.after.lists[id(live)] = stored
        self.after.names.add(stored.name)
        self._apart.append((path, stored.name, len(live), stored.parts))
        return None


def unpack(
    document: Fields, read: Callable[[Collection[str]], Mapping[str, list[str]]], at_hand: Stored = NOTHING
) -> Stored:
    """Put a document's large values back in their places. Those `at_hand` from an earlier save are not read again."""
    if not (apart := document.pop("apart", None)):
        return NOTHING
    values = {it.names[0][1]: it.value for it in at_hand.values.values() if it.rest is None}
    lists = {(it.name, it.parts): it.items[: it.length] for it in at_hand.lists.values()}
    lacking = {name for _, name, *size in apart if ((name, size[1]) not in lists if size else name not in values)}
    parts, stored = read(lacking) if lacking else {}, Stored(names={name for _, name, *_ in apart})
    stored.size = at_hand.size + sum(len(part) for value in parts.values() for part in value)
    for path, name, *size in apart:
        if size:
            items = lists.get((name, size[1])) or _items(parts[name], size[1])
            value = items[: size[0]]
            stored.lists[id(value)] = _Growing(name, size[1], items, len(items), value)
        else:
            value = values[name] = values[name] if name in values else orjson.loads(_joined(parts[name], 1))
            stored.values[id(value)] = _Split(value, None, (((), name),))
        holder: Any = reduce(getitem, path[:-1], document)
        holder[path[-1]] = value
    return stored


def _items(parts: list[str], count: int) -> list[Json]:
    return [item for line in _joined(parts, count).split("\n")[:-1] for item in orjson.loads(line)]


def _joined(parts: list[str], at_least: int) -> str:
    if len(parts) < at_least:
        raise IndexError("a large value is missing from the database")
    return "".join(parts)
