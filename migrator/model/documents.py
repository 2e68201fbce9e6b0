"""Reads YAML and JSON files within stated limits of size and nesting."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from migrator.model.errors import UsageError
from migrator.model.units import format_bytes

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
MAX_DUMP_BYTES = 1024**3
MAX_PLAN_BYTES = 128 * 1024**2
MAX_CONFIG_BYTES = 8 * 1024**2

_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,18})")
# YAML 1.2's words alone: a namespace called `no` and an image tag `1.10` stay text.
_WORDS: dict[str, bool | None] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_AGAIN = "Fix the file, or make it again."
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


# Each of these starts an entry. What kubectl writes has ten bytes or more for each.
_MARKS = (b",", b"{", b"[", b"\n")
_FEWEST_BYTES_PER_MARK = 6
_MARKS_OF_A_SMALL_FILE = 500_000
_CHARACTERS_PER_VALUE = 100


class _RefusedError(Exception):
    pass


class NotYamlError(UsageError):
    pass


def read_bytes(name: str, what: str, limit: int) -> bytes:
    """`-` is standard input."""
    try:
        if name == "-":
            data = sys.stdin.buffer.read(limit + 1)
        elif Path(name).stat().st_size > limit:
            data = None
        else:
            with Path(name).open("rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read the {what} {name}: {error.strerror}.", "Check the path."
        ) from None
    if data is None or len(data) > limit:
        raise UsageError(
            f"The {what} {name} is larger than the limit of {format_bytes(limit)}.",
            "Check that it is the right file, or work on fewer namespaces at a time.",
        )
    marks = sum(map(data.count, _MARKS))
    if marks > max(_MARKS_OF_A_SMALL_FILE, len(data) // _FEWEST_BYTES_PER_MARK):
        raise UsageError(
            f"The {what} {name} has {marks:,} lines and entries with next to nothing in them.",
            "Check that it is the right file.",
        )
    return data


def parse_documents(data: bytes, name: str, *, drop: str | None = None) -> list[Any]:
    """The file's non-empty documents. The key `drop` is left out wherever it stands."""
    try:
        builder = _Builder(yaml.parse(data, Loader=yaml.CSafeLoader), drop)
        return [document for document in builder.documents() if document is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        cause = f"line {line}: {error.problem}"
    except yaml.reader.ReaderError as error:
        cause = f"byte {error.position} is not UTF-8 text ({error.reason})"
    except _RefusedError as error:
        raise UsageError(f"Cannot read {name}: {error}.", _AGAIN) from None
    raise NotYamlError(f"Cannot read {name}: {cause}.", _AGAIN)


def parse_json_values(text: str, name: str) -> list[Any]:
    """One, or several in a row. Raises JSONDecodeError."""
    decoder, values = json.JSONDecoder(object_hook=_without_managed_fields), []
    position = len(text) - len(text.lstrip())
    try:
        while position < len(text):
            value, end = decoder.raw_decode(text, position)
            values.append(value)
            position = space.end() if (space := _SPACE.match(text, end)) else end
        if any(map(_nests_too_deep, values)):
            raise RecursionError
        if _SURROGATE.search(text):
            json.dumps(values, ensure_ascii=False).encode()
    except RecursionError:
        cause = _TOO_DEEP
    except UnicodeEncodeError as error:
        near = ascii(error.object[max(error.start - 40, 0) : error.end])
        cause = f"it has half of a surrogate pair, which is no character, at the end of {near}"
    else:
        return values
    raise UsageError(f"Cannot read {name}: {cause}.", "Check that it is kubectl's output.")


def to_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _without_managed_fields(obj: dict[str, Any]) -> dict[str, Any]:
    obj.pop("managedFields", None)
    return obj


def _nests_too_deep(document: Any) -> bool:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)


class _Builder:
    """Builds values straight from the parser's events.

    PyYAML's own loader keeps a node for every value, at some 30 times the file's size, and has no
    limit on depth or on what aliases expand to.
    """

    def __init__(self, events: Iterator[Any], drop: str | None) -> None:
        self._events = events
        self._drop = drop
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._aliased = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), 1)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        before = self._values
        self._values += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
            self._values += len(event.value) // _CHARACTERS_PER_VALUE
        elif depth > MAX_DEPTH:
            raise _RefusedError(_TOO_DEEP)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth)
        else:
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        if event.anchor:
            if _nests_too_deep(value):
                raise _RefusedError(_TOO_DEEP)
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _RefusedError(f"{_line(event)}: *{event.anchor} is not defined")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _RefusedError(
                f"its aliases expand to more than {MAX_ALIASED_VALUES:,} values, or "
                f"{_CHARACTERS_PER_VALUE} times as many characters"
            )
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise _RefusedError(f"{_line(event)}: a key must be plain text")
            if event.value in mapping:
                raise _RefusedError(
                    f"{_line(event)}: the key {event.value!r} is given twice "
                    "(documents in one file need a line of --- between them)"
                )
            self._values += len(event.value) // _CHARACTERS_PER_VALUE
            value = self._value(next(self._events), depth + 1)
            if event.value != self._drop:
                mapping[sys.intern(event.value)] = value
        merged = mapping.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise _RefusedError(f"{_line(event)}: << needs a mapping")
            mapping = base | mapping
        return mapping


def _scalar(event: Any) -> Any:
    text = event.value
    if not event.implicit[0]:
        return text
    if text in _WORDS:
        return _WORDS[text]
    return int(text) if _INTEGER.fullmatch(text) else sys.intern(text)


def _line(event: Any) -> str:
    return f"line {event.start_mark.line + 1}"
