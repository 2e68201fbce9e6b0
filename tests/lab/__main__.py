"""python -m tests.lab install|up|guests|in|reset|down"""

import signal
import sys
import time
from pathlib import Path

import click

from tests.lab import guests, install, kernels, lifecycle
from tests.lab.host import LabError, why_lab_cannot_run
from tests.lab.second_cluster import add_second_cluster


@click.group()
def cli():
    """A throw-away Kubernetes cluster with two file servers."""


@cli.command("install")
@click.argument("versions", nargs=-1)
@click.option("--kernel", type=click.Choice(kernels.SUITES), default=kernels.DEFAULT_KERNEL)
def install_command(versions, kernel):
    """Fetch these Kubernetes versions, Helm and a guests' kernel. Each is fetched on need too."""
    if reason := why_lab_cannot_run():
        click.echo(f"Nothing to install. THE LAB CANNOT RUN HERE: {reason}.", err=True)
        return
    for version in versions or (install.DEFAULT_VERSION, install.OLDEST_VERSION):
        install.install(version)
    for major in (3, 4):
        install.helm(major)
    install.argocd(3)
    kernels.install(kernel)


@cli.command()
@click.argument("name")
@click.argument("version", default=install.DEFAULT_VERSION)
@click.option("--second-cluster", metavar="VERSION", help="Add one, as the context `new`.")
def up(name, version, second_cluster):
    """Start a lab that stays up until `down`."""
    started = time.monotonic()
    lab = lifecycle.up(name, version)
    if second_cluster:
        add_second_cluster(lab, second_cluster, stays=True)
    click.echo(f"{name} is up: Kubernetes {version}, {time.monotonic() - started:.0f} s, {lab.dir}")


@cli.command("guests")
@click.argument("name")
@click.option("--kernel", type=click.Choice(kernels.SUITES), default=kernels.DEFAULT_KERNEL)
@click.option("--nodes", type=click.IntRange(1, 9), default=1)
def guests_command(name, kernel, nodes):
    """Add a kernel NFS server, and nodes that mount it, until the next reset."""
    for guest in guests.boot(lifecycle.attach(name), kernel, nodes).all:
        click.echo(f"{guest.name} is up at {guest.address}")


@cli.command("in", context_settings={"allow_interspersed_args": False})
@click.argument("name")
@click.argument("command", nargs=-1, required=True)
def in_command(name, command):
    """Run a command inside a lab, in the current folder."""
    process = lifecycle.attach(name).spawn(command, cwd=Path.cwd(), capture=False)
    # A terminal sends Ctrl-C to the command itself; passing it on would make it two.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _frame: process.signal(number))
    code = process.wait(timeout=None).code
    sys.exit(code if code >= 0 else 128 - code)


@cli.command()
@click.argument("name")
def reset(name):
    """Empty a lab's cluster and exports."""
    lifecycle.attach(name).reset()


@cli.command()
@click.argument("name")
def down(name):
    """End a lab and delete its files."""
    lifecycle.down(name)


try:
    cli(prog_name="python -m tests.lab")
except LabError as error:
    sys.exit(f"lab: {error}")
