"""What is asked for by name or by flag is done, or refused with the reason."""

import pytest

from tests.planning.clusters import CLASS, CSI, EXPORT, SERVER, SUCCESSOR

OLD, NEW = "192.0.2.1", "192.0.2.2"
ELSEWHERE = ("--from-server", OLD, "--nfs-server", NEW, "--nfs-path", "/new")
TO_DISKS = ("--to", "class", "--dest-class", "disks")
FILER = "filer.example.com"
NOT_NFS = {
    "hostPath": {"hostPath": {"path": "/var/data"}},
    FILER: {"csi": {"driver": FILER, "volumeHandle": "1"}},
}


def inline(path):
    return {"nfs": {"server": OLD, "path": path}}


@pytest.fixture(autouse=True)
def disks(cluster):
    cluster.storage_class("disks", "disk.example.com", reclaimPolicy="Retain")


@pytest.mark.parametrize("kind", NOT_NFS)
@pytest.mark.parametrize("selection", [("-n", "shop"), ("-l", "!tier"), ()])
def test_a_claim_that_is_not_on_nfs_is_refused_unless_it_is_named(cluster, kind, selection):
    cluster.storage_class("other", "maker")
    cluster.other_volume("data", "other", "maker", **NOT_NFS[kind])
    cluster.provisioner("healthy", SUCCESSOR)
    cluster.storage_class("nfs", "healthy")

    plan, text = cluster.plan(*selection, *TO_DISKS), cluster.text("plan", *selection, *TO_DISKS)

    assert (plan.errors, plan.apps, plan.classes) == ({"cannot-move"}, {}, {})
    assert "shop/data" in plan.said("cannot-move")
    assert kind in plan.said("cannot-move")
    assert "spelling" not in text
    assert SERVER not in text


def test_a_namespace_with_no_legacy_volume_is_no_error_unless_a_destination_is_named(cluster):
    cluster.other_volume("data", "other", "maker", **NOT_NFS["hostPath"])

    plan = cluster.plan("-n", "shop")

    assert plan.errors == set()
    assert "hostPath" in plan.said("nothing-legacy")


def test_the_same_options_are_no_error_once_they_have_been_carried_out(cluster):
    cluster.provisioner("healthy", SUCCESSOR, NEW, "/new")
    cluster.volume("data", "nfs", "healthy", NEW, "/new")

    assert cluster.plan("--nfs-server", NEW, "--nfs-path", "/new").errors == set()
    assert cluster.plan("--nfs-server", OLD).errors == {"cannot-move"}


def test_a_server_that_only_a_driver_may_know_is_not_called_a_typo(cluster):
    cluster.other_volume("data", "other", FILER, **NOT_NFS[FILER])

    plan = cluster.plan(*ELSEWHERE)

    assert plan.errors == {"cannot-move"}
    assert "shop/data may be there" in plan.said("cannot-move")


def test_what_cannot_leave_the_server_blocks_until_it_is_skipped_or_accepted(cluster):
    cluster.provisioner(server=OLD)
    cluster.volume("data", server=OLD)
    cluster.volume("raw", server=OLD, volumeMode="Block")
    cluster.workload("backup", {"nfs": {"server": OLD, "path": EXPORT, "readOnly": True}})
    source = {"driver": FILER, "volumeAttributes": {"server": OLD, "share": "/tank/one"}}
    cluster.other_volume("theirs", "other", FILER, csi=source)
    staying = ["shop/raw", "shop/theirs", "shop/backup:v0"]

    refused = cluster.plan(*ELSEWHERE).findings("cannot-move")

    assert {finding["object"].partition("/")[2] for finding in refused} == set(staying)
    assert cluster.plan(*ELSEWHERE, "--accept", "cannot-move").errors == set()
    skipping = cluster.plan(*ELSEWHERE, config={"claim-routes": dict.fromkeys(staying, "skip")})
    assert (skipping.errors, skipping.routes["data"]) == (set(), "copy")


def test_a_route_for_a_claim_that_stays_is_refused(cluster):
    cluster.install()
    cluster.volume("data")
    cluster.volume("static", "", None, path=f"{EXPORT}/by-hand")

    plan = cluster.plan(config={"claim-routes": {"shop/static": "copy"}})

    assert "--claim shop/static" in plan.said("cannot-move")


def test_only_what_matches_nothing_at_all_is_called_a_typo(cluster):
    cluster.install()
    cluster.volume("data")
    cluster.volume("blog/data", "logs")

    assert "spelling" in cluster.plan("-n", "shop", "-n", "shpo").said("nothing-matches")
    assert cluster.plan("-n", "shop", "-n", "shpo").errors == {"nothing-matches"}
    apart = cluster.plan("-n", "shop", "--source-class", "logs").said("nothing-matches")
    assert "blog/data, which the other Select options leave out" in apart
    assert "spelling" not in apart
    unused = cluster.plan("--source-class", "disks")
    assert "has no volume" in unused.said("cannot-move")
    assert unused.classes == {}


@pytest.mark.parametrize(
    "selection", [("--source-class", "csi"), ("--claim", "shop/data"), ("--from-server", OLD)]
)
def test_a_csi_volume_under_flux_goes_to_another_class_by_the_advice(cluster, selection):
    cluster.add("storage.k8s.io/v1/CSIDriver", CSI, None, spec={"fsGroupPolicy": "File"})
    cluster.storage_class("csi", CSI, parameters={"server": OLD, "share": EXPORT})
    cluster.add("helm.toolkit.fluxcd.io/v2/HelmRelease", "web", spec={})
    labels = {"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": "shop"}
    cluster.csi_volume("data", "csi", OLD)[0]["metadata"]["labels"] = labels
    web = cluster.workload("web", "data", metadata={"labels": labels})
    web["spec"]["template"]["spec"]["securityContext"] = {"fsGroup": 33}

    blocked = cluster.plan(*selection, *TO_DISKS)
    plan = cluster.plan(*selection, *TO_DISKS, "--accept", "rename-under-manager")

    assert blocked.errors == {"rename-under-manager"}
    assert "flux suspend helmrelease web -n shop" in blocked.said("rename-under-manager")
    assert "--dest-class" not in " ".join(finding["fix"] for finding in blocked.json["findings"])
    assert (plan.errors, plan.routes) == (set(), {"data": "copy"})
    assert [edit["value"] for edit in plan.apps["web"]["edits"]] == ["disks"]


@pytest.mark.parametrize(
    ("parameters", "codes"),
    [({"mountPermissions": "0777"}, {"csi-export-mode"}), ({}, set())],
)
def test_the_findings_on_modes_go_by_the_class_that_will_be_made(cluster, parameters, codes):
    cluster.add("storage.k8s.io/v1/CSIDriver", CSI, None, spec={"fsGroupPolicy": "File"})
    cluster.storage_class("csi", CSI, parameters={"server": OLD, "share": EXPORT} | parameters)
    cluster.csi_volume("data", "csi", OLD)
    web = cluster.workload("web", "data")
    web["spec"]["template"]["spec"]["securityContext"] = {"fsGroup": 33}

    plan = cluster.plan(*ELSEWHERE, "--to", "csi", "--install", "none")

    assert plan.classes["csi"]["parameters"].items() >= parameters.items()
    assert {f["code"] for f in plan.json["findings"] if f["code"].startswith("csi-")} == codes


@pytest.mark.parametrize(
    "option",
    [
        ("--to", "csi"),
        ("--dest-class", "fresh"),
        ("--dest-provisioner", "example.com/new"),
        ("--install", "helm"),
        ("--image", "provisioner=own/image:1"),
        ("--mount-option", "hard"),
        ("--class-parameter", "onDelete=retain"),
        ("--ssh", "192.0.2.9=root@192.0.2.9"),
        ("--path-map", "/other=/disk"),
        ("--ssh", "root@192.0.2.1", "--mover", "job"),
        ("--sudo", "--mover", "job"),
        ("--path-map", "/media=/disk", "--mover", "job"),
    ],
)
def test_an_option_that_nothing_would_use_is_refused(cluster, option):
    cluster.workload("web", inline("/media/films"))

    plan = cluster.plan(*ELSEWHERE, *option)

    assert [finding["object"] for finding in plan.findings("option-unused")] == [option[0]]
    assert plan.errors == {"option-unused"}


def test_options_that_are_used_pass_and_so_does_one_that_a_refresh_only_keeps(cluster):
    cluster.workload("web", inline("/media/films"))
    logins = ("--ssh", f"{OLD}=root@{OLD}", "--path-map", f"{NEW}:/new=/disk", "--sudo")

    assert cluster.plan(*ELSEWHERE, *logins).errors == set()
    assert cluster.plan("--refresh", "--mover", "job").errors == set()


def test_a_parameter_for_a_class_that_is_taken_as_it_is_is_refused(cluster):
    cluster.install()
    cluster.volume("data")
    cluster.provisioner("healthy", SUCCESSOR)
    cluster.storage_class("ready", "healthy", parameters={"archiveOnDelete": "true"})
    existing = ("--install", "none", "--dest-provisioner", "healthy")
    parameter = ("--class-parameter", "onDelete=retain")

    assert cluster.plan(*existing, *parameter).classes[CLASS]["parameters"]["onDelete"] == "retain"
    assert cluster.plan(*existing, *parameter, "--dest-class", "ready").errors == {"option-unused"}


@pytest.mark.parametrize(
    ("route", "planned"),
    [
        ("copy", "inline"),
        ("auto", "inline"),
        ("repoint", "repoint"),
        ("adopt", "blocked"),
        ("empty", "blocked"),
    ],
)
@pytest.mark.parametrize("key", ["shop/first:v0", "shop/second:v0"])
def test_an_inline_volume_takes_its_route_by_any_of_its_names(cluster, key, route, planned):
    for name in ("first", "second"):
        cluster.workload(name, inline("/media/films"))

    plan = cluster.plan(*ELSEWHERE, config={"claim-routes": {key: route}})

    assert plan.routes == {"first:v0": planned}
