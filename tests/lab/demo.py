"""Migrates a writing app off a broken legacy install, in the lab. `make demo` runs this."""

import os
import shlex
import subprocess
import sys
import tempfile
import time

import click

from tests.lab import lifecycle, scenes, writers
from tests.lab.control import MIGRATE
from tests.lab.host import CHECKOUT, LabError, why_lab_cannot_run
from tests.lab.servers import NEW_EXPORT, SECOND_EXPORT, SECOND_SERVER

SANDBOX = "sandbox"
PLAN = ("plan", "--nfs-path", NEW_EXPORT)


@click.command()
@click.option("--keep", is_flag=True, help="Leave the broken cluster up, to migrate it yourself.")
def main(keep):
    if reason := why_lab_cannot_run():
        say(f"The lab cannot run here: {reason}. Planning a bundled cluster dump instead.")
        sys.exit(plan_bundled_dump())
    if keep and sandbox_is_up():
        explain_sandbox("The sandbox is already up, as you left it.")
        return
    say("Starting a throw-away cluster. NFS and the provisioners are stand-ins: see docs/lab.md.")
    if keep:
        set_scene(lifecycle.up(SANDBOX))
        explain_sandbox("The cluster is up, and still broken.")
    else:
        with lifecycle.temporary_lab(f"demo-{os.getpid()}") as lab:
            set_scene(lab)
            migrate_and_judge(lab)


def say(text):
    click.secho(f"\n{text}", bold=True)


def show(lab, *argv):
    say(f"$ {shlex.join(argv)}")
    if code := lab.run(argv, capture=False, check=False).code:
        raise LabError(f"`{shlex.join(argv)}` exited with {code}")


def set_scene(lab):
    scenes.legacy_install(lab)
    photos = {f"photos/{number}.jpg": os.urandom(20_000) for number in range(500)}
    scenes.legacy_volume(lab, "shop", "uploads", files=photos)
    writers.writing_deployment(lab, "shop", "web", "uploads")
    scenes.pending_claim(lab, "shop", "reports")
    say("shop/web keeps writing to its volume, but the legacy provisioner serves no new claim.")
    show(lab, "kubectl", "-n", "shop", "get", "pods,pvc")
    logs = ("logs", "deployment/nfs-client-provisioner", "--tail=1")
    lab.wait("the legacy provisioner's error", lambda: "selfLink" in lab.kubectl(*logs).stdout)
    show(lab, "kubectl", *logs)


def migrate_and_judge(lab):
    started = time.time()
    show(lab, "migrate", *PLAN)
    show(lab, "migrate", "apply", "--yes")
    show(lab, "migrate", "status")
    scenes.wait_bound(lab, "shop", "reports")
    writers.wait_writing(lab, "shop", "uploads")
    show(lab, "kubectl", "-n", "shop", "get", "pods,pvc")

    path = scenes.pv_of(lab, "shop", "uploads")["spec"]["nfs"]["path"]
    if not path.startswith(f"{NEW_EXPORT}/"):
        raise LabError(f"shop/uploads was not moved: it is on {path}")
    written = len(writers.acknowledged_writes(lab, "shop", "uploads"))
    if lost := writers.lost_writes(lab, "shop", "uploads"):
        raise LabError(f"{len(lost)} acknowledged writes are missing from {path}")
    downtime = writers.longest_gap(lab, "shop", "uploads", since=started)
    say(f"All {written} acknowledged writes are on the new volume, and the Pending claim is Bound.")
    click.echo(f"shop/web was down for {downtime:.1f} s: the longest gap between its own writes.")
    click.echo("migrate counts from stop request to Ready, and a pod writes for some of that time.")


def sandbox_is_up():
    try:
        lifecycle.attach(SANDBOX)
    except LabError:
        return False
    return True


def explain_sandbox(state):
    lab_command = ".venv/bin/python -m tests.lab"
    say(f"{state} Enter it, and rehearse:")
    click.echo(f"  {lab_command} in {SANDBOX} bash")
    click.echo(
        "    cd $LAB_DIR/work\n    migrate doctor    # docs/walkthrough.md goes on from here"
    )
    click.echo(
        f"It has a free export, {NEW_EXPORT}, and a second server, {SECOND_SERVER}:{SECOND_EXPORT}."
    )
    click.echo("Its servers are stand-ins, so `doctor --server` needs --accept clients-unchecked.")
    say("Take it down; `make sandbox` then gives a fresh one:")
    click.echo(f"  {lab_command} down {SANDBOX}")


def plan_bundled_dump():
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["plan", "-f", "plans/example-cluster.yaml", "--out", f"{folder}/plan.yaml"]
        say(f"$ migrate {shlex.join(arguments)}")
        return subprocess.run([MIGRATE, *arguments], cwd=CHECKOUT).returncode


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"demo: {error}")
