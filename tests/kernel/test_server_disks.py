"""A server on btrfs, whose exports have no crossmnt. Each test has an app of its own."""

import pytest

from tests.kernel.scene import SCENE_TIMEOUT, Scene
from tests.lab.servers import OLD_EXPORT

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(SCENE_TIMEOUT)]

ON_BTRFS = (
    "modprobe -a loop btrfs; truncate -s 512M /srv/btrfs; mkfs.btrfs -q /srv/btrfs"
    f"; mount -o loop /srv/btrfs {OLD_EXPORT}; sed -i s/,crossmnt// /etc/exports; exportfs -raf"
)


@pytest.fixture(scope="module")
def scene(lab_of_version):
    lab = lab_of_version()
    lab.reset()
    scene = Scene(lab, outsider=True, prepare=ON_BTRFS)
    scene.mount(scene.outsider, OLD_EXPORT)
    scene.add_app("busy")
    for name in ("held", "covered"):
        scene.add_app(name, pace="quiet")
    scene.plan()
    yield scene
    lab.end_commands()


def test_an_app_moves_with_all_its_writes_and_a_watched_last_pass(scene):
    app = scene.apps[0]
    scene.migrate("apply", "--only", app.name, "--until", "staged")
    app.edit_now("staged")
    app.edit_at_stop("stop")
    assert "watched changes only" in scene.migrate("apply", "--only", app.name).output
    assert app.has_moved
    assert app.losses() == []


def test_a_client_with_a_delegation_for_writing_is_named_before_the_stop(scene):
    app = scene.apps[1]
    scene.migrate("apply", "--only", app.name, "--until", "staged")
    holder = scene.outsider.spawn(f"exec 3>>/mnt{app.old_folder}/ledger; echo $$; exec sleep 1d")
    scene.wait_during(holder, "the file to be open", lambda: holder.stdout)
    try:
        refusal = scene.migrate("apply", "--only", app.name, expect=1)
    finally:
        scene.outsider.run(["kill", holder.stdout.strip()])
    assert scene.outsider.address in refusal.output
    assert not app.has_moved


def test_a_disk_that_clients_do_not_see_is_refused(scene):
    app = scene.apps[2]
    point = f"{app.old_folder}/disk"
    scene.server.run(
        f"set -e; mkdir {point}; touch {point}/beneath; mke2fs -q -t ext4 /srv/disk 8M"
        f"; mount -o loop /srv/disk {point}"
    )
    assert scene.outsider.run(["ls", f"/mnt{point}"]).stdout == "beneath\n"
    refusal = scene.migrate("apply", "--only", app.name, expect=3)
    assert "has a disk mounted on it" in " ".join(refusal.output.split())
    assert not app.has_moved
