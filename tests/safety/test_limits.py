"""Work that hangs, or is cut off, ends with the app up and the true reason."""

import re
import signal

import pytest

from tests.lab.servers_like import make_servers
from tests.safety.effects import Point, beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app

HANGING_COMPARISON = {
    "rsync": 'case "$*" in *--dry-run*) touch /srv/nfs/comparing; exec sleep 3600 ;; esac\n'
    'exec /usr/bin/rsync "$@"'
}


def said(launch):
    return " ".join(launch.stderr.split())


@pytest.mark.exhaustive
def test_a_stop_hook_that_hangs_is_ended_at_the_limit(lab, scene_of):
    scene = scene_of("web")
    (lab.workdir / "hooks.yaml").write_text(
        f"hooks: {{{app('web')}: {{stop: sleep 3600, start: 'true'}}}}"
    )
    scene.run("plan", *scene.scenario.arguments, "--config", "hooks.yaml")
    assert "called off" in said(
        scene.run("apply", "--max-downtime", "10s", "--timeout", "1h", expect=5)
    )
    assert scene.on_old_volumes() == ["web"]
    assert scene.judge.at_rest() == []


@pytest.mark.exhaustive
def test_a_rollbacks_comparison_ends_at_ctrl_c_and_at_the_timeout(lab, scene_of):
    scene = scene_of("web")
    assert "it starts new cutovers, and stops shop.web" in said(scene.run("apply", "--resume"))
    make_servers(lab, HANGING_COMPARISON)
    launch = scene.start("rollback", "--all")
    lab.wait("the comparison", lab.path("/srv/nfs/comparing").exists, 120)
    launch.signal(signal.SIGINT)
    launch.expect(130)
    assert "took over 10 s" in said(scene.run("rollback", "--all", "--timeout", "10s", expect=1))
    assert scene.on_old_volumes() == []
    assert scene.judge.at_rest() == []


@pytest.mark.exhaustive
def test_a_lock_lost_during_staging_is_no_interrupt(lab, scene_of):
    def add_a_large_file(scene):
        (scene.volumes["web"].folder / "large").write_bytes(b"data" * 2_000_000)

    scene = scene_of("web", adjust=add_a_large_file)
    launch = scene.hold(["apply", "--bwlimit", "1"], web=Point("before", "pre-copy", "ssh pass"))
    lab.api.patch("Lease", "nfs-migrator", {"spec": {"holderIdentity": "another"}}, "nfs-migrator")
    assert "The lock was lost: it was taken by another" in said(launch.release().expect(4))


@pytest.mark.exhaustive
def test_a_bandwidth_limit_lasts_for_one_apply_and_its_resume(lab, scene_of):
    make_servers(lab, {"rsync": 'echo "$*" >>/srv/nfs/calls; exec /usr/bin/rsync "$@"'})
    scene, calls = scene_of("web"), lab.path("/srv/nfs/calls")

    def limits():
        return set(re.findall(r"--bwlimit=(\w+)", calls.read_text()))

    kills = {app("web"): [beginning_of("pre-copy")]}
    scene.run("apply", "--until", "staged", "--bwlimit", "7M", kills=kills, expect=KILLED)

    scene.run("apply", "--resume")
    assert limits() - {"0"}
    calls.unlink()
    scene.run("apply")
    assert limits() == {"0"}
