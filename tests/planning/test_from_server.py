"""`plan --from-server`, and what a plan says that it leaves behind."""

import pytest

from tests.planning.clusters import SUCCESSOR

OLD, NEW = "192.0.2.1", "192.0.2.2"
OPTIONS = ("--from-server", OLD, "--nfs-server", NEW, "--nfs-path", "/new")
CSI = "nfs.csi.k8s.io"


def inline(path, server=OLD):
    return {"nfs": {"server": server, "path": path}}


def test_it_selects_by_server_whatever_made_the_volume(cluster):
    cluster.provisioner("healthy", SUCCESSOR, OLD)
    cluster.storage_class("subdir", "healthy")
    cluster.storage_class(
        "csi", CSI, parameters={"server": OLD, "share": "/csi", "onDelete": "retain"}
    )
    cluster.storage_class("csi-elsewhere", CSI, parameters={"server": NEW, "share": "/csi"})
    cluster.volume("subdir", "subdir", "healthy", OLD)
    cluster.volume("static", "", None, OLD, path="/static/data")
    cluster.volume("elsewhere", server=NEW)
    _, pv = cluster.volume("csi", "csi", CSI)
    del pv["spec"]["nfs"]
    pv["spec"]["csi"] = {
        "driver": CSI,
        "volumeAttributes": {"server": OLD, "share": "/csi", "subdir": "one"},
    }
    cluster.workload(
        "web", inline("/media/films"), inline("/media/films/old"), inline("/media", NEW)
    )

    plan = cluster.plan(*OPTIONS, "--to", "csi")

    assert plan.routes == {"subdir": "copy", "static": "copy", "csi": "copy", "web:v0": "inline"}
    assert {name: made["parameters"]["server"] for name, made in plan.classes.items()} == {
        "subdir": NEW,
        "csi": NEW,
    }
    assert plan.classes["csi"]["parameters"]["onDelete"] == "retain"
    assert plan.json["left_behind"] == [{"server": OLD, "things": []}]


@pytest.mark.parametrize(
    "metadata",
    [
        {"annotations": {"meta.helm.sh/release-name": "shop"}},
        {"labels": {"kustomize.toolkit.fluxcd.io/name": "shop"}},
    ],
)
def test_an_inline_volume_under_a_manager_is_blocked_until_accepted(cluster, metadata):
    cluster.add("kustomize.toolkit.fluxcd.io/v1/Kustomization", "shop", spec={})
    cluster.workload("web", inline("/media/films"), metadata=metadata)

    assert cluster.plan(*OPTIONS).errors == {"inline-under-manager"}
    assert cluster.plan(*OPTIONS, "--accept", "inline-under-manager").routes == {"web:v0": "inline"}


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("batch/v1/Job", {}),
        ("apps/v1/Deployment", {"paused": True}),
        ("apps/v1/StatefulSet", {"updateStrategy": {"rollingUpdate": {"partition": 1}}}),
    ],
)
def test_a_template_whose_edit_would_not_reach_its_pods_is_blocked(cluster, kind, spec):
    cluster.workload("web", inline("/media/films"), kind=kind, spec=spec)

    assert cluster.plan(*OPTIONS).errors == {"inline-fixed"}
    assert cluster.plan(*OPTIONS, config={"claim-routes": {"shop/web:v0": "skip"}}).routes == {
        "web:v0": "skip"
    }


def test_a_plan_with_nothing_to_move_says_what_is_still_on_the_server(cluster):
    cluster.volume("static", "", None, OLD, path="/static/data")
    cluster.workload("web", inline("/media/films"))

    said = cluster.text("plan")

    assert f"Stays on {OLD}: PVC shop/static, inline volume of Deployment/shop/web" in said
    assert f"--from-server {OLD}" in said


def local_class(cluster, **body):
    cluster.storage_class(
        "local", "rancher.io/local-path", volumeBindingMode="WaitForFirstConsumer", **body
    )


def test_every_hint_about_a_class_that_is_not_nfs_leads_to_to_class(cluster):
    cluster.install(parameters={"archiveOnDelete": "false"})
    cluster.volume("data", accessModes=["ReadWriteMany"])
    local_class(cluster)
    adopting = ("--install", "none", "--dest-provisioner", "rancher.io/local-path")

    assert "--to class" in cluster.refusal("--dest-class", "local")
    assert "--to class" in cluster.refusal("--dest-class", "local", *adopting)
    assert "--mover job" in cluster.refusal(
        "--to", "class", "--dest-class", "local", "--mover", "ssh"
    )
    assert "There is no class" in cluster.refusal("--to", "class", "--dest-class", "locale")
    plan = cluster.plan("--to", "class", "--dest-class", "local")
    assert (plan.json["options"]["mover"], plan.errors) == ("job", set())
    assert {edit["field"]: edit["value"] for edit in plan.apps["data"]["edits"]} == {
        "spec.storageClassName": "local",
        "spec.accessModes": ["ReadWriteOnce"],
    }


@pytest.mark.parametrize(
    ("policy", "errors"), [("Delete", {"deletion-changes"}), ("Retain", set())]
)
def test_a_class_that_erases_what_the_old_one_archived_is_blocked(cluster, policy, errors):
    cluster.install()
    cluster.volume("data")
    local_class(cluster, reclaimPolicy=policy)

    assert cluster.plan("--to", "class", "--dest-class", "local").errors == errors


@pytest.mark.parametrize(("mode", "shares"), [("Filesystem", True), ("Block", False)])
def test_only_a_file_system_pv_shows_that_a_class_serves_several_nodes(cluster, mode, shares):
    cluster.install(parameters={"archiveOnDelete": "false"})
    cluster.volume("data", accessModes=["ReadWriteMany"])
    cluster.storage_class("rbd", "rbd.csi.ceph.com")
    spec = {"accessModes": ["ReadWriteMany"], "storageClassName": "rbd", "volumeMode": mode}
    source = {"csi": {"driver": "rbd.csi.ceph.com", "volumeHandle": "1"}}
    cluster.add("v1/PersistentVolume", "vm-disk", None, spec=spec | source)

    edits = cluster.plan("--to", "class", "--dest-class", "rbd").apps["data"]["edits"]

    assert ("spec.accessModes" not in {edit["field"] for edit in edits}) == shares
