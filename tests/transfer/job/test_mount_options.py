"""A Job must see all that any pod saw."""

import pytest

from migrator.transfer.job.mount_options import of_newest_protocol
from tests.lab import scenes
from tests.lab.servers import NEW_EXPORT


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        (["nfsvers=3"], ["hard,vers=4.1"]),
        (["vers=4", "minorversion=1"], ["vers=4"]),
        (["v4.1"], ["nfsvers=4.2"]),
        (["vers=4.1"], ["mountvers=3"]),
    ],
)
def test_the_newest_protocol_is_taken(older, newer):
    assert of_newest_protocol([("nas", newer), ("nas", older)]) == {"nas": newer}


@pytest.mark.parametrize("versions", [("3", "4.2"), ("4.2", "3")])
def test_a_volume_is_not_read_over_a_neighbours_older_protocol(lab, versions):
    for name, version in zip("ab", versions, strict=True):
        install = scenes.legacy_install(
            lab,
            name=name,
            class_name=name,
            provisioner=f"example.com/{name}",
            mount_options=(f"nfsvers={version}",),
            running=False,
        )
        scenes.legacy_volume(lab, "shop", name, install=install)
    lab.migrate("plan", "--mover", "job", "--nfs-path", NEW_EXPORT)

    lab.spawn_migrate("apply", "--yes")

    mounted = lab.wait(
        "a Job's PV", lambda: lab.api.list("PersistentVolume", labels="nfs-migrator/scratch=mover")
    )
    assert mounted[0]["spec"]["mountOptions"] == ["nfsvers=4.2"]
