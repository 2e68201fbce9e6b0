"""Claims that only a pod can mount, between two real kubelets."""

import pytest

from tests.lab import disks, scenes, writers
from tests.lab.disks import NFS_CLASS, OLD_DISKS
from tests.lab.postgres import Postgres
from tests.lab.scenes import manifest
from tests.lab.second_node import SECOND_NODE, add_second_node
from tests.routes.checks import mover_objects
from tests.routes.test_any_class import node_of
from tests.safety.scene import ONE_POD_TO_NFS
from tests.standins.launch import LOCAL_CLASS

PV, CLAIM, HOSTNAME = "PersistentVolume", "PersistentVolumeClaim", "kubernetes.io/hostname"


def to(storage_class):
    return "--to", "class", "--dest-class", storage_class


def writer_on(lab, node, name, **pod_settings):
    pod = writers.writer_pod("shop", [name]) | {"nodeSelector": {HOSTNAME: node}} | pod_settings
    writers.slow_down(pod)
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    writers.writing_deployment(lab, "shop", name, name, template=template)


def assert_nothing_lost(lab, *claims):
    writers.wait_writing(lab, "shop", *claims)
    assert [writers.lost_writes(lab, "shop", claim) for claim in claims] == [[]] * len(claims)


def test_a_disk_is_read_unchanged_on_its_node_moves_and_is_deleted_by_its_driver(lab):
    add_second_node(lab)
    disks.start_disks(lab)
    disks.disk_claim(lab, "shop", "web")
    writer_on(lab, SECOND_NODE, "web")
    old = disks.fill(lab, "shop", "web", {"kept": "1", "cache/big": "2"})
    old_pv, stamp = scenes.pv_of(lab, "shop", "web"), (old / "kept").stat()
    (lab.workdir / "c.yaml").write_text("claim-excludes: {shop/web: [cache]}")
    lab.migrate("plan", "--claim", "shop/web", *to(LOCAL_CLASS), "--config", "c.yaml")

    assert "last sync" in (said := lab.migrate("apply", "--yes").stderr)

    assert "(watched changes only)" in said.partition("last sync")[2].splitlines()[0]
    assert (old / "kept").stat().st_ctime_ns == stamp.st_ctime_ns
    assert node_of(scenes.pv_of(lab, "shop", "web")) == SECOND_NODE
    names = {entry.name for entry in scenes.folder_of(lab, "shop", "web").iterdir()}
    assert names == {"kept", "lost+found", writers.WRITES_FILE}
    lab.migrate("finalize", "--yes", "--delete-source-data")
    assert (lab.api.get(PV, old_pv["metadata"]["name"]), old.exists()) == (None, False)
    assert_nothing_lost(lab, "web")
    assert mover_objects(lab) == []


@pytest.mark.exhaustive
def test_a_writer_and_a_postgres_go_from_disks_to_nfs_and_back_and_on_to_other_disks(lab):
    disks.start_disks(lab)
    disks.start_nfs_class(lab)
    add_second_node(lab)
    for name in ("web", "db"):
        disks.disk_claim(lab, "shop", name)
    writer_on(lab, "lab", "web")
    postgres = Postgres(lab, "db", node=SECOND_NODE)
    postgres.start_client()

    def assert_all_is_on(storage_class):
        claims = lab.api.list(CLAIM, "shop")
        assert [claim["spec"]["storageClassName"] for claim in claims] == [storage_class] * 2
        assert_nothing_lost(lab, "web")
        postgres.assert_nothing_lost()

    lab.migrate("plan", "--source-class", OLD_DISKS, *to(NFS_CLASS))
    lab.migrate("apply", "--yes")
    assert_all_is_on(NFS_CLASS)
    lab.migrate("rollback", "--all", "--sync-back", "--yes")
    assert_all_is_on(OLD_DISKS)
    lab.migrate("apply", "--yes", "--only", "shop.web", "--only", "shop.db")
    lab.migrate("verify", "--yes")
    lab.migrate("finalize", "--yes", "--delete-source-data")
    assert_all_is_on(NFS_CLASS)

    lab.migrate("plan", "--source-class", NFS_CLASS, *to(LOCAL_CLASS))
    lab.migrate("apply", "--yes")
    assert_all_is_on(LOCAL_CLASS)
    assert [node_of(scenes.pv_of(lab, "shop", name)) for name in ("web", "db")] == [
        "lab",
        SECOND_NODE,
    ]


@pytest.mark.exhaustive
def test_the_mover_leaves_the_node_that_its_app_has_left_and_follows(lab):
    """A hostPath that both nodes have is a STAND-IN for a disk that can be attached to either."""
    disks.start_nfs_class(lab)
    add_second_node(lab)
    lab.path("/srv/disk").mkdir()
    spec = disks.claim_spec(storage_class="")
    source = {"hostPath": {"path": "/srv/disk"}, "capacity": spec["resources"]["requests"]}
    lab.api.create(manifest("v1", PV, "disk", spec=source | {"accessModes": spec["accessModes"]}))
    disks.disk_claim(lab, "shop", "web", storage_class="")
    writer_on(lab, "lab", "web")
    lab.path("/srv/disk/large").write_bytes(b"x" * (40 << 20))
    lab.migrate("plan", "--claim", "shop/web", *to(NFS_CLASS))
    applying = lab.spawn_migrate("apply", "--yes", "--bwlimit", "2M")

    def copies_on(node):
        pods = lab.api.list("Pod", "shop", labels="nfs-migrator/scratch=mover")
        return [
            pod
            for pod in pods
            if "-copy-" in pod["metadata"]["name"]
            and (pod["spec"].get("nodeName"), pod["status"]["phase"]) == (node, "Running")
        ]

    [mover] = lab.wait("the copy beside the app", lambda: copies_on("lab"), 120)
    claims = [v["persistentVolumeClaim"] for v in mover["spec"]["volumes"] if "emptyDir" not in v]
    assert {"claimName": "web", "readOnly": True} in claims
    elsewhere = {"template": {"spec": {"nodeSelector": {HOSTNAME: SECOND_NODE}}}}
    lab.api.patch("Deployment", "web", {"spec": elsewhere}, "shop")
    lab.wait("the copy to follow", lambda: copies_on(SECOND_NODE), 120)

    applying.wait(300).expect(0)
    assert_nothing_lost(lab, "web")


@pytest.mark.exhaustive
def test_a_claim_for_one_pod_moves_and_comes_back(scene_of):
    scene = scene_of("web", scenario=ONE_POD_TO_NFS)
    scene.run("apply")
    assert not scene.judge.is_on_old_volume("web")
    scene.run("rollback", "--all", "--sync-back")
    assert scene.judge.is_on_old_volume("web")
    assert scene.judge.at_rest() == []
