"""A Jinja2 environment in which every value stays text, in Markdown and in shell blocks."""

import re
import shlex
from datetime import UTC

import jinja2

from migrator.model.units import count, format_bytes, format_duration, listed
from migrator.provisioners.rendering import TEMPLATE_FOLDERS

_MARKUP = re.compile(r"[\\`*\[\]<>|&~#!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_CODE_SPAN = re.compile(r"`([^`]+)`")


class Verbatim(str):
    """Markdown that is ready as it is."""


def _one_line(value: object) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value))


def escape(value: object) -> str:
    return value if isinstance(value, Verbatim) else _MARKUP.sub(r"\\\g<0>", _one_line(value))


def prose(text: str) -> Verbatim:
    """One of the product's messages, whose commands stand between backticks."""
    parts = _CODE_SPAN.split(_one_line(text))
    return Verbatim("".join(f"`{p}`" if at % 2 else escape(p) for at, p in enumerate(parts)))


def shell_word(value: object) -> Verbatim:
    """On one line, so that it cannot end the code block that it stands in."""
    return Verbatim(shlex.quote(_one_line(value)))


def code_span(command: str) -> Verbatim:
    """Between more backticks than it holds in a row."""
    fence = "`" * (max(map(len, re.findall("`+", command)), default=0) + 1)
    return Verbatim(f"{fence}{command}{fence}")


def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_FOLDERS),
        undefined=jinja2.StrictUndefined,
        finalize=escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters |= {
        "prose": prose,
        "verbatim": Verbatim,
        "sh": shell_word,
        "code": code_span,
        "bytes": format_bytes,
        "duration": format_duration,
        "counted": count,
        "listed": listed,
        "utc": lambda moment: f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}",
    }
    return made
