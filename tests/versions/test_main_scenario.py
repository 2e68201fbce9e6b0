"""The product's main job, on each supported Kubernetes, under the shipped roles."""

import pytest

from tests.lab import scenes, trees, writers
from tests.lab.roles import shipped_logins

CLAIMS = ("uploads", "data-db-0", "data-db-1")
VERSIONS = [
    "1.20.3",
    pytest.param("1.23.6", marks=pytest.mark.exhaustive),
    pytest.param("1.29.4", marks=pytest.mark.exhaustive),
    pytest.param("1.34.3", marks=pytest.mark.exhaustive),
]


def claim_as_its_owner_sees_it(lab, name):
    claim = lab.api.get("PersistentVolumeClaim", name, "shop")
    notes = claim["metadata"]["annotations"]
    return (
        claim["metadata"].get("labels"),
        {key: notes[key] for key in notes if "kubernetes.io/" not in key or "storage-class" in key},
        {key: value for key, value in claim["spec"].items() if key != "volumeName"},
    )


def workloads(lab):
    found = (lab.api.get("Deployment", "web", "shop"), lab.api.get("StatefulSet", "db", "shop"))
    return [(each["metadata"]["labels"], each["spec"]) for each in found]


def states(result):
    return {app["name"]: app["state"] for app in result.json["apps"]}


def assert_every_write_arrived(lab):
    writers.wait_writing(lab, "shop", *CLAIMS)
    assert {claim: writers.lost_writes(lab, "shop", claim) for claim in CLAIMS} == {
        claim: [] for claim in CLAIMS
    }


@pytest.mark.parametrize("lab", VERSIONS, indirect=True)
def test_apps_move_under_live_writers_and_one_comes_back(lab):
    scenes.legacy_install(lab, archive_on_delete="false", wait=False)
    uploads = scenes.legacy_volume(
        lab, "shop", "uploads", labels={"team": "shop"}, annotations={"note": "a"}, beta_class=True
    )
    trees.make_awkward_tree(uploads.folder / "tree")
    tree = trees.tree_state(uploads.folder / "tree")
    writers.writing_deployment(lab, "shop", "web", "uploads", wait=False)
    databases = writers.writing_statefulset(lab, "shop", "db")
    scenes.pending_claim(lab, "shop", "waiting")
    scenes.wait_ready(lab, "Deployment", "default", "nfs-client-provisioner")
    planner, operator = shipped_logins(lab)
    claims_before = [claim_as_its_owner_sees_it(lab, name) for name in CLAIMS]
    workloads_before = workloads(lab)

    plan = lab.migrate("plan", "--nfs-path", "/srv/nfs/new", "-o", "json", env=planner).json
    assert [(app["name"], app["claims"], app["workloads"]) for app in plan["apps"]] == [
        ("shop.db", ["shop/data-db-0", "shop/data-db-1"], ["StatefulSet/shop/db"]),
        ("shop.web", ["shop/uploads"], ["Deployment/shop/web"]),
    ]
    assert all(volume["route"] == "copy" and volume["files"] for volume in plan["volumes"])

    applied = lab.migrate("apply", "--yes", "-o", "json", env=operator)
    assert states(applied) == {"shop.db": "migrated", "shop.web": "migrated"}
    sources = [trees.tree_state(volume.folder) for volume in (uploads, *databases)]
    assert_every_write_arrived(lab)
    scenes.wait_bound(lab, "shop", "waiting")
    for name in (*CLAIMS, "waiting"):
        assert scenes.pv_of(lab, "shop", name)["spec"]["nfs"]["path"].startswith("/srv/nfs/new/")
    assert trees.tree_state(scenes.folder_of(lab, "shop", "uploads") / "tree") == tree
    assert trees.tree_state(uploads.folder / "tree") == tree
    assert [claim_as_its_owner_sees_it(lab, name) for name in CLAIMS] == claims_before
    assert workloads(lab) == workloads_before

    refused = lab.migrate("rollback", "--only", "shop.web", "--yes", env=operator, expect=3)
    assert "--sync-back" in refused.stderr
    assert [trees.tree_state(volume.folder) for volume in (uploads, *databases)] == sources
    lab.migrate("rollback", "--only", "shop/uploads", "--sync-back", "--yes", env=operator)
    assert scenes.pv_of(lab, "shop", "uploads")["metadata"]["name"] == uploads.pv
    assert_every_write_arrived(lab)
    assert trees.tree_state(uploads.folder / "tree") == tree

    final = lab.migrate("finalize", "--yes", "-o", "json", env=operator)
    assert set(states(final).values()) == {"finalized"}
    pvs = lab.api.list("PersistentVolume")
    assert len(pvs) == 4
    for pv in pvs:
        assert pv["status"]["phase"] == "Bound"
        assert pv["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        assert not pv["metadata"].get("labels")
    assert [trees.tree_state(volume.folder) for volume in databases] == sources[1:]
    assert [item["metadata"]["name"] for item in lab.api.list("StorageClass")] == [
        scenes.LEGACY_CLASS
    ]
    assert workloads(lab) == workloads_before
    assert_every_write_arrived(lab)
