"""Shows where a change will happen, and asks."""

import sys
from collections.abc import Sequence

import click

from migrator.cli.output import plain, say
from migrator.model.errors import InterruptError, UsageError
from migrator.model.plan import ClusterIdentity


def confirm(
    cluster: ClusterIdentity, servers: Sequence[str], summary: Sequence[str], *, yes: bool
) -> None:
    say(plain("Cluster: ", "bold"), f"{cluster.context} ({cluster.server})", stderr=True)
    for server in servers:
        say(plain("Server:  ", "bold"), server, stderr=True)
    for line in summary:
        say(line, stderr=True)
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError("There is no terminal to ask on; nothing was changed.", "Add --yes.")
    try:
        click.confirm("Go on?", abort=True, err=True)
    except click.Abort:
        raise InterruptError("Nothing was changed.") from None
