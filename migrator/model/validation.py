"""Turns pydantic's complaints into one message for a person."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError

_SHOWN = 5


def explain(error: ValidationError, known_keys: Iterable[str] = ()) -> str:
    known = list(known_keys)
    lines = []
    for problem in error.errors()[:_SHOWN]:
        where = ".".join(str(part) for part in problem["loc"]) or "the top level"
        if problem["type"] == "extra_forbidden":
            near = get_close_matches(str(problem["loc"][-1]).lower(), known, n=1)
            lines.append(f"unknown key {where}" + (f" (did you mean {near[0]}?)" if near else ""))
        elif problem["type"] == "string_pattern_mismatch":
            lines.append(f"{where}: {problem['input']!r:.80} is not a valid value")
        else:
            lines.append(f"{where}: {problem['msg'].removeprefix('Value error, ')}")
    return "; ".join(lines)
