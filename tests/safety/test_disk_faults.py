"""The last pass fails, or the journal does."""

import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from tests.lab.servers import NEW_EXPORT
from tests.safety.effects import beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app
from tests.safety.sweep import end_the_run


def fill(path):
    with suppress(OSError), path.open("wb", buffering=0) as file:
        while file.write(b"x" * 4096):
            pass


@pytest.mark.exhaustive
def test_a_disk_that_fills_in_the_downtime_restarts_the_app_where_it_was(lab, scene_of):
    scene = scene_of("web", adjust=lambda _scene: lab.small_disk(NEW_EXPORT, "16m"))
    launch = scene.hold(["apply"], web=beginning_of("stop"))
    scene.wait_up("web")
    fill(lab.path(f"{NEW_EXPORT}/filler"))
    (grown := scene.volumes["web"].folder / "grown").write_bytes(b"x" * 65536)
    assert "full" in launch.release().expect(1).stderr
    grown.unlink()
    assert scene.on_old_volumes() == ["web"]
    assert scene.judge.at_rest() == []

    lab.path(f"{NEW_EXPORT}/filler").unlink()
    scene.run("apply", "--resume")
    assert scene.on_old_volumes() == []
    assert scene.judge.at_rest() == []


@pytest.mark.parametrize("status", [23, pytest.param(24, marks=pytest.mark.exhaustive)])
def test_a_partial_last_pass_is_no_cutover(lab, scene_of, status):
    scene = scene_of("web")
    launch = scene.hold(["apply"], web=beginning_of("stop"))
    scene.wait_up("web")
    real, stand_in = lab.workdir / "real-rsync", lab.workdir / "failing-rsync"
    shutil.copy(lab.path("/usr/bin/rsync"), real)
    stand_in.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec {real} "$@"\nexit {status}\n')
    stand_in.chmod(0o755)
    lab.mount(stand_in, "/usr/bin/rsync", "--bind")

    assert str(status) in launch.release().expect(1).stderr.partition("last changes")[2]
    assert scene.on_old_volumes() == ["web"]
    assert scene.judge.at_rest() == []


@pytest.mark.exhaustive
def test_a_kill_in_mid_copy_is_resumed(lab, scene_of):
    def add_a_large_file(scene):
        (scene.volumes["web"].folder / "large").write_bytes(b"data" * 2_000_000)

    scene = scene_of("web", adjust=add_a_large_file)
    launch = scene.start("apply", "--bwlimit", "20k")
    lab.wait("rsync to be at work", lambda: list(lab.path(NEW_EXPORT).glob("*/*large*")), 300)
    launch.kill()
    scene.run("apply", "--resume", "--bwlimit", "1g")
    assert scene.on_old_volumes() == []
    end_the_run(scene)


@pytest.mark.exhaustive
def test_a_full_disk_under_the_journal_still_brings_the_app_up(lab, scene_of):
    scene = scene_of("web")
    plans = lab.workdir / "small"
    plans.mkdir()
    lab.small_disk(plans, "8m")
    shutil.copy(lab.workdir / "plans/migration.yaml", lab.path(plans))
    launch = scene.hold(["apply", "small/migration.yaml"], web=beginning_of("last-pass"))
    fill(lab.path(plans) / "filler")
    assert "Cannot use the journal" in launch.release().expect(1).stderr
    assert scene.judge.at_rest() == []

    (lab.path(plans) / "filler").unlink()
    scene.run("apply", "small/migration.yaml", "--resume")
    assert scene.on_old_volumes() == []
    end_the_run(scene)


def test_a_newer_or_corrupt_journal_is_refused_and_pull_replaces_it(lab, scene_of):
    scene = scene_of("web")
    scene.run("apply", kills={app("web"): [beginning_of("pre-copy")]}, expect=KILLED)
    journal = lab.workdir / "plans/migration.db"
    with closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "Upgrade migrate" in scene.run("apply", "--resume", expect=2).stderr

    with closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 1")
    whole = journal.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:4096] + b"?" * (len(whole) - 4096), b"text"):
        journal.write_bytes(damaged)
        assert "migrate pull" in scene.run("apply", "--resume", expect=2).stderr

    journal.rename(journal.with_suffix(".bad"))
    scene.run("pull")
    scene.let_the_lock_expire()
    scene.run("apply", "--resume", "--until", "staged")
    assert scene.states() == {"web": "staged"}
    assert scene.judge.at_rest() == []
