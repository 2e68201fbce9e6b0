"""Reads YAML and JSON files within stated limits of size and nesting."""

import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from migrator.model.errors import UsageError
from migrator.model.units import format_bytes

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
MAX_DUMP_BYTES = 1024**3
MAX_PLAN_BYTES = 128 * 1024**2
MAX_CONFIG_BYTES = 8 * 1024**2

_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,18})")
# Only these words and integers are converted, so a namespace `no` and a tag `1.10` stay text.
_WORDS: dict[str, bool | None] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_SPACE = re.compile(r"\s*")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_JSON_OBJECT = re.compile(r'^(\[\s*)?\{\s*"', re.MULTILINE)
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_CHARACTERS_PER_VALUE = 100
_CHARACTERS_QUOTED = 60
_BYTES_PER_READ = 1024**2

# An entry costs far more memory than its text, so the size alone does not bound a file's cost.
# Each of these bytes starts an entry, and kubectl writes ten bytes or more for each.
_ENTRY_STARTS = (b",", b"{", b"[", b"\n")
_FEWEST_BYTES_PER_ENTRY = 6
_ENTRIES_OF_A_SMALL_FILE = 500_000


class _RefusedError(Exception):
    """Says why a file cannot be read."""


class _StrayTextError(Exception):
    """Holds the number of a line that is neither a key nor an item."""


def read_bytes(name: str, what: str, limit: int) -> bytes:
    """`-` is standard input."""
    try:
        if name == "-":
            data = _read_at_most(sys.stdin.buffer, limit)
        elif Path(name).stat().st_size > limit:
            data = None
        else:
            with Path(name).open("rb") as file:
                data = _read_at_most(file, limit)
    except OSError as error:
        raise UsageError(
            f"Cannot read the {what} {name}: {error.strerror}.", "Check the path."
        ) from None
    if data is None:
        raise UsageError(
            f"The {what} {name} is larger than the limit of {format_bytes(limit)}.",
            "Check that it is the right file, or work on fewer namespaces at a time.",
        )
    entries = sum(map(data.count, _ENTRY_STARTS))
    if entries > max(_ENTRIES_OF_A_SMALL_FILE, len(data) // _FEWEST_BYTES_PER_ENTRY):
        raise UsageError(
            f"The {what} {name} has {entries:,} lines and entries with next to nothing in them.",
            "Check that it is the right file.",
        )
    return data


def _read_at_most(file: BinaryIO, limit: int) -> bytes | None:
    """None if there is more. In pieces, because `read(limit)` reserves that much memory."""
    content = io.BytesIO()
    while piece := file.read(_BYTES_PER_READ):
        content.write(piece)
        if content.tell() > limit:
            return None
    return content.getvalue()


def parse_documents(data: bytes, name: str) -> list[Any]:
    """The non-empty documents of a YAML file."""
    try:
        return _yaml_documents(data)
    except _RefusedError as error:
        raise UsageError(
            f"Cannot read {name}: {error}.", "Fix the file, or make it again."
        ) from None


def parse_dump(data: bytes, name: str, fix: str) -> list[Any]:
    """The JSON values or YAML documents that kubectl wrote, without their managedFields."""
    try:
        return _json_or_yaml(data)
    except _RefusedError as error:
        raise UsageError(f"Cannot read {name}: {error}.", fix) from None


def _json_or_yaml(data: bytes) -> list[Any]:
    """JSON is tried first, because its parser is ten times as fast."""
    json_fault = None
    try:
        values: list[Any] = json.loads(data, cls=_JsonValues, object_hook=_without_managed_fields)
        return values
    except json.JSONDecodeError as error:
        json_fault = _json_fault(error)
    except ValueError:
        pass  # It is no text, or holds an endless number. The YAML parser says where.
    try:
        return _yaml_documents(data, drop="managedFields")
    except _RefusedError:
        # Each parser blames another line, and the right one is that of the file's language.
        if json_fault and _JSON_OBJECT.search(_text_to_quote(data)):
            raise _RefusedError(json_fault) from None
        raise


class _JsonValues(json.JSONDecoder):
    """Decodes any number of values in a row, as `jq` or an appended dump has them."""

    def decode(self, s: str, *_: Any) -> list[Any]:
        values, position = [], 0
        try:
            while (position := _after_space(s, position)) < len(s):
                value, position = self.raw_decode(s, position)
                values.append(value)
            if any(map(_nests_too_deep, values)):
                raise _RefusedError(_TOO_DEEP)
            # The json module lets half a surrogate pair through, and nothing could print it later.
            if _ESCAPED_SURROGATE.search(s):
                json.dumps(values, ensure_ascii=False).encode()
            elif not s.isascii():
                s.encode()
        except RecursionError:
            raise _RefusedError(_TOO_DEEP) from None
        except UnicodeEncodeError as error:
            near = ascii(error.object[max(error.start - 40, 0) : error.end])
            raise _RefusedError(
                f"it has half of a surrogate pair, which is no character, at the end of {near}"
            ) from None
        return values


def _after_space(text: str, position: int) -> int:
    return space.end() if (space := _SPACE.match(text, position)) else position


def _json_fault(error: json.JSONDecodeError) -> str:
    text = error.doc
    if error.msg.startswith("Unterminated") or _after_space(text, error.pos) == len(text):
        last = text.rstrip().count("\n") + 1
        return f"it is cut short, at line {last}"
    # A whole dump may be on one line.
    start = error.pos - min(error.colno - 1, _CHARACTERS_QUOTED // 2)
    line = text[start : error.pos + _CHARACTERS_QUOTED + 1].partition("\n")[0]
    return f"line {error.lineno} is not valid JSON ({error.msg}): {_quoted(line)}"


def _yaml_documents(data: bytes, drop: str | None = None) -> list[Any]:
    try:
        builder = _Builder(yaml.parse(data, Loader=yaml.CSafeLoader), drop)
        return [document for document in builder.documents() if document is not None]
    except yaml.reader.ReaderError as error:
        raise _RefusedError(f"byte {error.position} is not UTF-8 text ({error.reason})") from None
    except _StrayTextError as error:
        number, problem = error.args[0], "has no `key: value`"
    except yaml.MarkedYAMLError as error:
        # A missing colon or closing quote is noticed only after the line that lacks it.
        is_late = error.problem in ("could not find expected ':'", "found unexpected end of stream")
        mark = error.context_mark if is_late else error.problem_mark
        number, problem = mark.line + 1 if mark else 1, f"is not valid YAML ({error.problem})"
    lines = _text_to_quote(data).splitlines()
    if number > len(lines):
        raise _RefusedError(f"it is cut short, at line {len(lines)}")
    raise _RefusedError(f"line {number} {problem}: {_quoted(lines[number - 1])}")


def _text_to_quote(data: bytes) -> str:
    """Only for a refusal: the parsers take the bytes, and the YAML one keeps no line to show."""
    return data.decode(json.detect_encoding(data), "replace")


def _quoted(line: str) -> str:
    line = line.strip()
    return repr(line[:_CHARACTERS_QUOTED] + "..." * (len(line) > _CHARACTERS_QUOTED))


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
                first = next(self._events)
                # The parser would join stray text with the line below it, and then blame that one.
                if isinstance(first, yaml.ScalarEvent) and _scalar(first) is not None:
                    raise _StrayTextError(_line_of(first))
                yield self._value(first, 1)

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
            raise _RefusedError(f"line {_line_of(event)}: *{event.anchor} is not defined")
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
                raise _RefusedError(f"line {_line_of(event)}: a key must be plain text")
            if event.value in mapping:
                raise _RefusedError(
                    f"line {_line_of(event)}: the key {event.value!r} is given twice "
                    "(documents in one file need a line of --- between them)"
                )
            self._values += len(event.value) // _CHARACTERS_PER_VALUE
            value = self._value(next(self._events), depth + 1)
            if event.value != self._drop:
                mapping[sys.intern(event.value)] = value
        merged = mapping.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise _RefusedError(f"line {_line_of(event)}: << needs a mapping")
            mapping = base | mapping
        return mapping


def _scalar(event: Any) -> Any:
    text, is_unquoted = event.value, event.implicit[0]
    if not is_unquoted:
        return text
    if text in _WORDS:
        return _WORDS[text]
    return int(text) if _INTEGER.fullmatch(text) else sys.intern(text)


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1
