"""Turns pydantic's complaints into one message for a person."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError
from pydantic_core import ErrorDetails

_SHOWN = 5


_MAPPING = "`key: value` lines"
_WANTED = {
    **dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), _MAPPING),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "float_type", "float_parsing"), "a number"),
    "string_type": "one word or text",
    "list_type": "a list",
}
_NO_KEY = re.compile(r"bool|str|.*\[.*")
"""Pydantic puts the name of each type that it tried among the keys."""


def explain(error: ValidationError, known_keys: Iterable[str] = ()) -> str:
    known, lines = list(known_keys), dict[str, str]()
    for problem in error.errors():
        keys = (str(part) for part in problem["loc"] if not _NO_KEY.fullmatch(str(part)))
        where = ".".join(keys) or "the top level"
        if not any(where.startswith(f"{told}.") for told in lines):
            lines.setdefault(where, _in_words(problem, where, known))
    return "; ".join(list(lines.values())[:_SHOWN])


def _in_words(problem: ErrorDetails, where: str, known: list[str]) -> str:
    kind, given = problem["type"], problem["input"]
    found = {dict: "a mapping", list: "a list", type(None): "empty"}.get(
        type(given), f"{given!r:.80}"
    )
    if kind == "extra_forbidden":
        near = get_close_matches(str(problem["loc"][-1]).lower(), known, n=1)
        return f"unknown key {where}" + (f" (did you mean {near[0]}?)" if near else "")
    if kind == "string_pattern_mismatch":
        return f"{where}: {found} is not a valid value"
    if kind == "literal_error":
        return f"{where}: must be {problem['ctx']['expected']}, but is {found}"
    if kind == "missing":
        return f"{where} is missing"
    if kind in _WANTED:
        example = ", such as `check: COMMAND`" * (kind == "model_type" and "hooks." in where)
        return f"{where}: must be {_WANTED[kind]}{example}, but is {found}"
    return f"{where}: {problem['msg'].removeprefix('Value error, ')}"
