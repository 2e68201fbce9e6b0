"""The `migrate` command. Commands load their work late, so that help is instant."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from migrator.cli.streams import sturdy_streams
from migrator.model.errors import InterruptError, MigrateError

COMMANDS = (
    "doctor",
    "rescue",
    "plan",
    "runbook",
    "apply",
    "status",
    "history",
    "verify",
    "rollback",
    "abort",
    "finalize",
    "restore",
    "prune",
    "pull",
    "manifests",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"migrator.cli.{cmd_name}"), cmd_name)
        # Left to itself, click cuts a summary short where it could wrap it.
        command.short_help = (command.help or "").partition(".")[0] + "."
        return command

    def invoke(self, ctx: click.Context) -> Any:
        ctx.with_resource(sturdy_streams())
        try:
            return super().invoke(ctx)
        except click.UsageError as misuse:
            options = [param.name for param in misuse.ctx.command.params] if misuse.ctx else []
            if "filename" in options and "unexpected extra argument" in misuse.message:
                hint = "Give each file its own -f, or give -f their folder."
                raise click.UsageError(f"{misuse.message}. {hint}", misuse.ctx) from None
            raise
        except (KeyboardInterrupt, MigrateError) as raised:
            from migrator.cli.failures import show_failure

            error = raised if isinstance(raised, MigrateError) else InterruptError()
            show_failure(error)
            ctx.exit(error.exit_code)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="nfs-migrator")
@click.option("--kubeconfig", hidden=True)
@click.option("--context", hidden=True)
@click.option("-o", "--output", hidden=True)
@click.option("--timeout", hidden=True)
@click.option("-v", "--verbose", count=True, hidden=True)
@click.pass_context
def main(ctx: click.Context, /, **before_the_command: Any) -> None:
    """Move Kubernetes volumes off nfs-client-provisioner: nothing lost, one restart.

    \b
    The usual order:
      migrate doctor                  why claims are Pending, what is at risk
      migrate plan                    what would move and stop; changes nothing
      migrate apply --until staged    copy the data while everything runs
      migrate apply                   in the window: one restart for each app
      migrate verify
      migrate finalize                days later: no rollback after it
      migrate doctor --server HOST    what still needs the old server

    \b
    Exit codes: 0 done; 1 failed part-way; 2 bad usage or input; 3 blocked,
    nothing changed; 4 lock held, wrong cluster or stale plan; 5 stopped safely
    at a time limit; 130 interrupted.
    """
    # Libraries and snapshots are many long-lived objects, which the collector would scan again
    # and again, and once more on the way out.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # As with kubectl, the common options may also come before the command.
    given = {name: value for name, value in before_the_command.items() if value is not None}
    ctx.default_map = dict.fromkeys(COMMANDS, given)
