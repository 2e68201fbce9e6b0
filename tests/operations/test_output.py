"""Whoever reads the output, or listens to the webhook, cannot hold up or fail a cutover."""

import os

import pytest

from tests.lab.control import MIGRATE
from tests.operations.nights import configured
from tests.operations.webhook import SECRET, dead_webhook
from tests.safety.scene import app


@pytest.mark.exhaustive
def test_a_full_pipe_and_a_dead_webhook_keep_no_app_down(lab, scene_of):
    hooks = {"stop": "head -c 300000 /dev/zero | tr '\\0' x", "start": "echo starting"}
    scene = scene_of("web", **configured({"hooks": {app("web"): hooks}}))
    os.mkfifo(pipe := lab.workdir / "pipe")

    with (
        dead_webhook(lab) as url,
        os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader,
    ):
        script = f"exec {MIGRATE} apply --yes -vv 2>pipe >&-"
        command = lab.spawn(["sh", "-c", script], env={"MIGRATE_NOTIFY": url})
        lab.wait("the move", lambda: scene.states() == {"web": "migrated"}, 200)
        lab.wait("the lock to go", lambda: not lab.api.list("Lease", "nfs-migrator"))
        assert command.running
        os.set_blocking(reader.fileno(), True)
        said = reader.read().decode()

    command.wait().expect(0)
    assert "x" * 1000 in said
    assert "The webhook failed" in said
    assert SECRET not in said
    assert scene.judge.at_rest() == []

    # As a monitor's user: it may read the folder, and not write to it.
    read_only = (
        "mount --bind -o ro plans plans; migrate status --check; migrate runbook; migrate history"
    )
    shown = lab.run(["unshare", "--mount", "sh", "-ec", read_only]).stdout
    assert "## Record" in shown


@pytest.mark.exhaustive
@pytest.mark.parametrize("where", ["2>&1 | true", ">/dev/full 2>/dev/full", "<&- >&- 2>&-"])
def test_output_that_goes_nowhere_changes_no_exit_code(lab, scene_of, where):
    scene = scene_of("web")

    lab.run(["bash", "-o", "pipefail", "-c", f"migrate apply --yes {where}"])

    assert scene.states() == {"web": "migrated"}
    full = lab.run(["sh", "-c", "migrate runbook >/dev/full"], check=False).expect(1)
    assert full.stderr == "Error: Cannot write the result: No space left on device.\n"
