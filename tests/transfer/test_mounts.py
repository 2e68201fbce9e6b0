"""A disk that is mounted in a volume's folder on the server, where pods may not see it."""

import pytest

from migrator.model.errors import MigrateError
from tests.lab import scenes
from tests.lab.servers import NEW_EXPORT
from tests.transfer.hosts import Volumes


def mount_on(host, path):
    host.run(f"mkdir -p '{path}'; echo pods >'{path}/f'; mount -t tmpfs tmpfs '{path}'")
    host.run(f"echo server >'{path}/f'")


@pytest.mark.parametrize(
    ("point", "exports"),
    [
        ("volume/disk", []),
        ("volume/a b", [("/srv/old", "nocrossmnt")]),
        ("volume/disk", [("/srv/old", "crossmnt"), ("/srv/old", "nocrossmnt")]),
        ("volume/disk", [("/srv/old", "nocrossmnt"), ("/srv", "crossmnt")]),
        ("volume", [("/srv/old", "nocrossmnt")]),
    ],
    ids=["no-table", "no-crossmnt", "for-some-clients", "further-up", "on-the-folder"],
)
def test_a_disk_that_clients_may_not_see_is_refused(mover, nas, volumes, point, exports):
    for export in exports:
        nas.export(*export)
    mount_on(nas, f"/srv/old/{point}")
    named = f"/srv/old/{point}"

    cause, fix = mover.inspect([volumes.copy.source])[volumes.copy.source].uncopyable
    with pytest.raises(MigrateError, match=f"{named} on nas has a disk mounted on it") as refusal:
        volumes.sync(mover)

    assert cause.startswith(named)
    assert "--mover job" in fix
    assert refusal.value.fix == fix
    assert list(volumes.destination.iterdir()) == []


@pytest.mark.parametrize(
    ("point", "exports"),
    [
        ("volume/disk", [("/srv/old", "crossmnt")]),
        ("volume", [("/srv/old", "nocrossmnt"), ("/srv/old/volume", "nocrossmnt")]),
        ("volume-2", [("/", "nocrossmnt"), ("/srv/old", "nocrossmnt"), ("/srv/new", "nocrossmnt")]),
    ],
    ids=["crossmnt", "exported-itself", "a-neighbour"],
)
def test_a_disk_that_clients_see_is_copied(mover, nas, volumes, point, exports):
    for export in exports:
        nas.export(*export)
    mount_on(nas, f"/srv/old/{point}")
    assert mover.inspect([volumes.copy.source])[volumes.copy.source].uncopyable is None
    volumes.sync(mover, final=True)
    volumes.assert_equal()


@pytest.mark.parametrize("far", [False, True], ids=["one-server", "two-servers"])
def test_a_disk_that_is_mounted_in_the_copy_meanwhile_is_refused(mover, nas, other, far):
    there = other if far else nas
    volumes = Volumes(nas, there, watch=True)
    volumes.edit("mkdir disk; echo 1 >disk/f")
    volumes.stage(mover)
    mount_on(there, "/srv/new/volume/disk")
    with pytest.raises(MigrateError, match=r"/srv/new/volume/disk on .* has a disk mounted"):
        volumes.sync(mover)


@pytest.mark.exhaustive
def test_preflight_refuses_such_a_volume_and_its_advice_copies_what_pods_see(lab):
    scenes.legacy_install(lab)
    volume = scenes.legacy_volume(lab, "shop", "uploads", files={"disk/f": b"what pods see"})
    lab.migrate("plan", "--nfs-path", NEW_EXPORT)
    lab.small_disk(f"{volume.nfs_path}/disk")

    said = " ".join(lab.migrate("apply", "--yes", expect=3).output.split())

    assert "source-unusable" in said
    assert f"{volume.nfs_path}/disk has a disk mounted on it" in said
    lab.migrate("plan", "--refresh", "--mover", "job")
    lab.migrate("apply", "--yes")
    assert (scenes.folder_of(lab, "shop", "uploads") / "disk/f").read_text() == "what pods see"
