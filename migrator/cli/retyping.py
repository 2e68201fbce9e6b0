"""Spells the command's arguments again, from what was parsed."""

import shlex
from collections.abc import Container
from datetime import datetime

import click
from click.core import ParameterSource

_UNRECORDED = ("notify", "reason", "yes", "output", "verbose")


def command_line() -> str:
    """For the history. No spelling of --notify can carry its URL into it."""
    context = click.get_current_context()
    names = set(context.params) - set(_UNRECORDED)
    return shlex.join(["migrate", str(context.command.name), *words_for(names)])


def words_for(names: Container[str]) -> list[str]:
    """Of those among them that were given. A time becomes a fixed one."""
    context, words = click.get_current_context(), []
    for parameter in context.command.params:
        name = str(parameter.name)
        if name not in names or context.get_parameter_source(name) is ParameterSource.DEFAULT:
            continue
        given = context.params[name]
        given = tuple(sorted(given)) if isinstance(given, frozenset) else given
        flag = [max(parameter.opts, key=len)] if isinstance(parameter, click.Option) else []
        for value in given if isinstance(given, tuple) else [] if given is None else [given]:
            if isinstance(value, bool):
                words += flag if value else parameter.secondary_opts
            else:
                words += [*flag, _as_typed(value)]
    return words


def _as_typed(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    return f"{value:f}".rstrip("0").rstrip(".") + "s" if isinstance(value, float) else str(value)
