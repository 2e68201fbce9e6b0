"""Sets values in a YAML or JSON file's text, and leaves its comments and layout alone."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

import yaml

from migrator.model.documents import to_yaml


def with_values(content: bytes, path: Sequence[str | int], values: dict[str, str]) -> bytes:
    """`path` leads to a mapping. Text that is too intricate to edit is written anew."""
    wanted = yaml.safe_load(content)
    reduce(getitem, path, wanted).update(values)
    with suppress(yaml.YAMLError, LookupError, UnicodeError):
        text = content.decode()
        for key, value in values.items():
            text = _with_value(text, path, key, value)
        if yaml.safe_load(text) == wanted:
            return text.encode()
    return to_yaml(wanted).encode()


def _with_value(text: str, path: Sequence[str | int], key: str, value: str) -> str:
    node: Any = yaml.compose(text, yaml.SafeLoader)
    for step in path:
        node = node.value[step] if isinstance(step, int) else _entries(node)[step][1]
    if entry := _entries(node).get(key):
        start, end = entry[0].end_mark.index, entry[1].end_mark.index
        end = len(text[:end].rstrip())  # A block scalar ends after its line break.
        return f"{text[:start]}: {json.dumps(value)}{text[end:]}"
    first = node.value[0][0].start_mark
    line_break = "\r\n" if "\r\n" in text else "\n"
    gap = ", " if node.flow_style else line_break + " " * first.column
    name = json.dumps(key) if node.flow_style else key
    return f"{text[: first.index]}{name}: {json.dumps(value)}{gap}{text[first.index :]}"


def _entries(mapping: yaml.Node) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    return {key.value: (key, value) for key, value in mapping.value}
