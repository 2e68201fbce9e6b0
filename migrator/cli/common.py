"""The options and arguments that several commands share."""

import functools
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from migrator.cli.advice import DEFAULT_PLAN, remember
from migrator.model.errors import MigrateError
from migrator.model.units import parse_duration
from migrator.operations.access import Access

if TYPE_CHECKING:
    from migrator.model.plan import Plan

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def stacked(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(
        lambda done, one: one(done), reversed(decorators), command
    )


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return value if isinstance(value, float) else parse_duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


@dataclass(frozen=True)
class Common:
    access: Access
    output: str
    verbose: bool


def common_options_with(*more_forms: str) -> Decorator:
    return functools.partial(common_options, more_forms=more_forms)


def common_options(command: Command, more_forms: tuple[str, ...] = ()) -> Command:
    """Passes them to the command as one argument, `common`."""

    @click.option(
        "--kubeconfig",
        metavar="FILE",
        envvar="MIGRATE_KUBECONFIG",
        help="Default: $KUBECONFIG, then ~/.kube/config.",
    )
    @click.option(
        "--context",
        metavar="NAME",
        envvar="MIGRATE_CONTEXT",
        help="The kubeconfig's context to use.",
    )
    @click.option(
        "-o",
        "--output",
        type=click.Choice(["table", "json", "yaml", *more_forms]),
        default="table",
        help="The form of the result.",
    )
    @click.option(
        "--timeout",
        type=Duration(),
        default="10m",
        envvar="MIGRATE_TIMEOUT",
        show_default=True,
        help="For each wait; never for a transfer.",
    )
    @click.option(
        "-v",
        "--verbose",
        count=True,
        help="Show all findings and steps; -vv, each API request too.",
    )
    @functools.wraps(command)
    def with_common(
        *,
        kubeconfig: str | None,
        context: str | None,
        output: str,
        timeout: float,
        verbose: int,
        **own: Any,
    ) -> None:
        # The libraries' own logs may quote headers and keys.
        logging.getLogger().addHandler(logging.NullHandler())
        if verbose > 1:
            logging.getLogger("migrator").addHandler(logging.StreamHandler())
            logging.getLogger("migrator").setLevel(logging.DEBUG)
        plan = own.get("plan_path") or own.get("out")
        remember(plan=plan, kubeconfig=kubeconfig, context=context)
        command(common=Common(Access(kubeconfig, context, timeout), output, verbose > 0), **own)

    return with_common


plan_argument: Decorator = click.argument(
    "plan_path",
    metavar="[PLAN]",
    type=click.Path(dir_okay=False, path_type=Path),
    default=DEFAULT_PLAN,
)

out_option: Decorator = click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default=DEFAULT_PLAN,
    envvar="MIGRATE_OUT",
    show_default=True,
    help="Where to write the plan.",
)

dump_option: Decorator = click.option(
    "-f",
    "--filename",
    multiple=True,
    metavar="FILE",
    type=click.Path(allow_dash=True, readable=False),
    envvar="MIGRATE_FILENAME",
    help="Read `kubectl get -o yaml|json` output, or a folder of it; - is stdin.",
)

yes_option: Decorator = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")


def _doubts(
    _context: click.Context, _option: click.Parameter, codes: tuple[str, ...]
) -> frozenset[str]:
    from migrator.model.doubts import DOUBTS

    known = [code.name for code in DOUBTS]
    if unknown := [code for code in codes if code not in known]:
        raise click.BadParameter(
            f"{unknown[0]} is not one of {', '.join(known)}. A plan's findings are accepted with "
            "`migrate plan --refresh --accept CODE`."
        )
    return frozenset(codes)


accept_option: Decorator = click.option(
    "--accept",
    multiple=True,
    metavar="CODE",
    callback=_doubts,
    help="Go on despite this kind of damage, or of thing that could not be checked.",
)


def _completing(names_in: "Callable[[Plan], list[str]]") -> Callable[..., list[str]]:
    def complete(context: click.Context, _option: click.Parameter, begun: str) -> list[str]:
        from migrator.model.plan_file import read_plan

        path = next(iter(context.args), context.params.get("plan_path") or DEFAULT_PLAN)
        try:
            return [name for name in names_in(read_plan(Path(path))) if name.startswith(begun)]
        except MigrateError:
            return []

    return complete


_app_names = _completing(lambda plan: [app.name for app in plan.apps])
wave_option: Decorator = click.option(
    "--wave",
    metavar="NAME",
    shell_complete=_completing(lambda plan: plan.waves),
    help="Only the apps of this wave of the config.",
)
app_options = stacked(
    click.option(
        "--only",
        multiple=True,
        metavar="APP",
        shell_complete=_app_names,
        help="Only this app, by name or NS/CLAIM.",
    ),
    click.option(
        "--exclude",
        multiple=True,
        metavar="APP",
        shell_complete=_app_names,
        help="Not this app, by name or NS/CLAIM.",
    ),
)


def _webhook(_context: click.Context, _option: click.Parameter, url: str | None) -> str | None:
    if url and not re.fullmatch(r"(?i)https?://[^\s/]+\S*", url.strip()):
        raise click.BadParameter("give a URL that starts with https:// or http://")
    return url.strip() if url else None


invocation_options = stacked(
    click.option("--reason", metavar="TEXT", help="A note for the history, such as a ticket."),
    click.option(
        "--notify",
        metavar="URL",
        envvar="MIGRATE_NOTIFY",
        callback=_webhook,
        help="A webhook that is told of the start, each app down, up or failed, and the end.",
    ),
)


@dataclass(frozen=True)
class Change:
    dry_run: bool
    yes: bool
    accepted: frozenset[str]
    reason: str | None
    notify: str | None = field(repr=False)


def change_options(command: Command) -> Command:
    """Passes them to the command as one argument, `change`."""

    @click.option(
        "--dry-run", is_flag=True, help="Say go or no-go, and change nothing. -v lists the steps."
    )
    @yes_option
    @accept_option
    @invocation_options
    @functools.wraps(command)
    def with_change(
        *,
        dry_run: bool,
        yes: bool,
        accept: frozenset[str],
        reason: str | None,
        notify: str | None,
        **own: Any,
    ) -> None:
        command(change=Change(dry_run, yes, accept, reason, notify), **own)

    return with_change


def given_values(values: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left out."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value is not None and value != ()
    }
