"""Each mistake gets one message with its fix and the documented exit code, and changes nothing."""

import pytest
import yaml

from migrator.model.plan_file import read_plan, write_plan
from tests.cli.world import world
from tests.lab import scenes
from tests.lab.roles import shipped_logins


def refusal(lab, *arguments, code, **options):
    result = lab.migrate(*arguments, expect=code, **options)
    assert result.stderr.count("Error: ") == 1
    assert "Next: " in result.stderr
    return result.stderr


def planned_scene(lab, *options, **volume):
    scenes.legacy_install(lab, running=False)
    made = scenes.legacy_volume(lab, "shop", "uploads", **volume)
    lab.migrate("plan", "--nfs-path", "/srv/nfs/new", *options)
    return made


def edited_kubeconfig(lab, edit):
    config = yaml.safe_load(lab.kubectl("config", "view", "--raw").stdout)
    edit(config)
    (lab.workdir / "edited").write_text(yaml.safe_dump(config))
    return "--kubeconfig", "edited"


@pytest.mark.exhaustive
def test_trouble_with_the_cluster(lab):
    assert "`migrate plan`" in refusal(lab, "apply", "--yes", code=2)
    planned_scene(lab)
    planner, _ = shipped_logins(lab)
    before = world(lab)

    assert "kubeconfig" in refusal(lab, "plan", "--kubeconfig", "absent", code=2)
    dead = edited_kubeconfig(
        lab, lambda c: c["clusters"][0]["cluster"].update(server="https://127.0.0.1:9")
    )
    assert "no answer from https://127.0.0.1:9" in refusal(lab, "apply", "--yes", *dead, code=2)
    untrusted = edited_kubeconfig(
        lab, lambda c: c["clusters"][0].update(cluster={"server": "https://127.0.0.1"})
    )
    assert "CERTIFICATE_VERIFY_FAILED" in refusal(lab, "plan", *untrusted, code=2)
    expired = edited_kubeconfig(lab, lambda c: c["users"][0].update(user={"token": "s3cret"}))
    message = refusal(lab, "apply", "--yes", "-vv", *expired, code=2)
    assert "Log in again" in message
    assert "s3cret" not in message
    plugin = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}}
    anonymous = edited_kubeconfig(lab, lambda c: c["users"][0].update(user=plugin))
    assert "Log in again" in refusal(lab, "plan", *anonymous, code=2)
    assert "manifests --rbac" in refusal(lab, "apply", "--yes", code=3, env=planner)
    assert "--yes" in refusal(lab, "apply", code=2)
    assert "shop.uploads?" in refusal(lab, "apply", "--yes", "--only", "shop.upload", code=2)

    plan = lab.workdir / "plans/migration.yaml"
    foreign = read_plan(plan)
    foreign.cluster.uid = "another-cluster"
    write_plan(foreign, plan)
    assert "Wrong cluster" in refusal(lab, "apply", "--yes", code=4)
    assert world(lab) == before


@pytest.mark.exhaustive
def test_trouble_with_the_server(lab):
    volume = planned_scene(lab, files={"big": b"x" * 3_000_000})
    before = world(lab)

    known_hosts = lab.home / ".ssh/known_hosts"
    trusted = known_hosts.read_text()
    known_hosts.write_text("")
    assert "host key" in refusal(lab, "apply", "--yes", code=3)
    unmeasured = lab.migrate("plan", "--out", "other.yaml", "-o", "json").json
    assert unmeasured["volumes"][0]["bytes"] is None
    assert "not-measured" in [finding["code"] for finding in unmeasured["findings"]]
    known_hosts.write_text(trusted)

    assert "--sudo" in refusal(lab, "apply", "--yes", "--ssh", "plain@127.0.0.1", code=3)

    hidden = volume.folder.rename(volume.folder.with_name("elsewhere"))
    assert "source-missing" in refusal(lab, "apply", "--yes", code=3)
    blocked = lab.migrate("plan", "--out", "other.yaml", "-o", "json", expect=3).json
    assert blocked["volumes"][0]["route"] == "blocked"
    hidden.rename(volume.folder)

    lab.small_disk("/srv/nfs/new", "1m")
    assert "free" in refusal(lab, "apply", "--yes", code=3)

    lab.mount("/dev/null", "/usr/bin/rsync", "--bind")
    assert "rsync" in refusal(lab, "apply", "--yes", code=3)
    assert world(lab) == before
