"""Planning for volumes that are not plain NFS, and for the settings of single claims."""

import pytest

from tests.planning.clusters import CLASS

LOCAL, TRIDENT = "rancher.io/local-path", "csi.trident.netapp.io"
TO_FAST = ("--to", "class", "--dest-class", "fast")
HOSTNAME = "kubernetes.io/hostname"


def on_node(name):
    here = {"key": HOSTNAME, "operator": "In", "values": [name]}
    return {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}


def only_on(name):
    return [{"matchLabelExpressions": [{"key": HOSTNAME, "values": [name]}]}]


@pytest.fixture
def disks(cluster):
    """The claim `data` is on the disk of `node`."""
    for name in ("node", "other"):
        cluster.add("v1/Node", name, None, metadata={"labels": {HOSTNAME: name}})
    cluster.storage_class("local-path", LOCAL, volumeBindingMode="WaitForFirstConsumer")
    cluster.fast = cluster.storage_class("fast", "disk.csi.example.com")
    source = {"hostPath": {"path": "/disks/data"}, "nodeAffinity": on_node("node")}
    cluster.data, cluster.pv = cluster.other_volume("data", "local-path", LOCAL, **source)
    cluster.data["spec"]["resources"] = {"requests": {"storage": "1Gi"}}
    cluster.pod("web", "data", owner=cluster.workload("data", "data"))
    return cluster


@pytest.mark.parametrize("naming", [("--claim", "shop/data"), ("--source-class", "local-path")])
def test_a_named_claim_moves_if_it_goes_to_a_class(disks, naming):
    plan = disks.plan(*naming, *TO_FAST)
    assert (plan.routes, plan.errors, plan.json["legacy"]) == ({"data": "copy"}, set(), [])
    assert plan.volumes["data"]["retain"]
    assert disks.plan(*naming, config={"claim-classes": {"shop/*": "fast"}}).routes == plan.routes
    assert "--to class --dest-class NAME" in disks.plan(*naming).said("cannot-move")


def test_the_default_plan_leaves_it_alone_and_says_so_if_the_config_names_it(disks):
    disks.install()
    disks.volume("old")
    assert disks.plan().routes == {"old": "copy"}
    named = disks.plan(config={"claim-classes": {"shop/data": "fast"}})
    assert "--claim or --source-class" in named.said("cannot-move")


def test_raw_block_and_sides_with_no_node_in_common_are_refused_by_name(disks):
    disks.fast["allowedTopologies"] = only_on("other")
    said = disks.plan("--claim", "shop/data", *TO_FAST).said("no-common-node")
    assert "PersistentVolumeClaim/shop/data Its PV can be mounted only on node" in said
    disks.pv["spec"]["volumeMode"] = "Block"
    assert "shop/data" in disks.plan("--claim", "shop/data", *TO_FAST).said("cannot-move")


@pytest.mark.parametrize("cause", ["ReadWriteOncePod", "in use on node"])
def test_what_no_pod_can_read_beside_the_app_is_copied_in_the_stop(disks, cause):
    before = disks.plan("--claim", "shop/data", *TO_FAST).apps["data"]["estimate"]
    if cause == "ReadWriteOncePod":
        disks.data["spec"]["accessModes"] = [cause]
    else:
        del disks.pv["spec"]["nodeAffinity"]
        disks.fast["allowedTopologies"] = only_on("other")
    plan = disks.plan("--claim", "shop/data", *TO_FAST)
    assert cause in plan.said("copied-in-the-stop")
    assert plan.apps["data"]["estimate"]["downtime_seconds"] > before["downtime_seconds"] + 10


def test_two_claims_on_one_disk_are_not_parted(disks):
    source = {key: disks.pv["spec"][key] for key in ("hostPath", "nodeAffinity")}
    disks.other_volume("twin", "", None, **source)
    assert disks.plan("--claim", "shop/data", *TO_FAST).errors == {"folder-shared"}


def trident(cluster, backend):
    cluster.storage_class("ontap", TRIDENT)
    cluster.storage_class("fast", TRIDENT, parameters={"backendType": "ontap-nas"})
    attributes = {"backendUUID": "one", "protocol": "file"}
    source = {"driver": TRIDENT, "volumeHandle": "files", "volumeAttributes": attributes}
    claim, _ = cluster.other_volume("files", "ontap", TRIDENT, csi=source)
    claim["spec"]["accessModes"] = ["ReadWriteMany"]
    if backend:
        status = {"backendInfo": {"backendUUID": backend}}
        kind, spec = "trident.netapp.io/v1/TridentBackendConfig", {"dataLIF": "192.0.2.21"}
        cluster.add(kind, "filer", "trident", spec=spec, status=status)


def test_a_vendors_volume_counts_for_the_server_that_its_backend_names(cluster):
    trident(cluster, "one")
    plan = cluster.plan("--from-server", "192.0.2.21", *TO_FAST)
    assert (plan.routes, plan.errors) == ({"files": "copy"}, set())
    assert "access_modes" not in {k for k, v in plan.volumes["files"].items() if v}
    assert "--to class" in cluster.plan("--from-server", "192.0.2.21").said("cannot-move")
    verdict = cluster.text("doctor", "--server", "192.0.2.21")
    assert "migrate plan --claim shop/files --to class --dest-class CLASS" in verdict


def test_a_volume_with_no_address_is_on_the_server_only_if_it_is_named(cluster):
    trident(cluster, None)
    selection = ("--from-server", "192.0.2.21", *TO_FAST)
    assert "add --source-class ontap" in cluster.plan(*selection).said("cannot-move")
    plan = cluster.plan(*selection, "--source-class", "ontap")
    assert (plan.routes, plan.errors) == ({"files": "copy"}, set())


def test_a_new_size_or_a_path_left_out_rules_out_the_routes_that_could_not_give_it(cluster):
    cluster.install()
    for name in ("sized", "trimmed", "plain"):
        cluster.volume(name, resources={"requests": {"storage": "1Gi"}})
    config = {"claim-sizes": {"shop/sized": "2Gi"}, "claim-excludes": {"shop/trimmed": "cache"}}
    routes = cluster.plan("--route", "auto", config=config).routes
    assert routes == {"sized": "repoint", "trimmed": "copy", "plain": "adopt"}
    said = cluster.plan("--route", "adopt", config=config).said("route-impossible")
    assert "a new size needs a new PV" in said
    assert "only a copy can leave paths out" in said


def test_only_the_template_whose_claims_change_class_is_edited(cluster):
    cluster.install()
    cluster.storage_class("fast", "disk.csi.example.com", reclaimPolicy="Retain")
    templates = [
        {"metadata": {"name": name}, "spec": {"storageClassName": CLASS}}
        for name in ("data", "logs")
    ]
    cluster.stateful_set("db", spec={"volumeClaimTemplates": templates})
    for name in ("data-db-0", "logs-db-0"):
        cluster.volume(name)
    plan = cluster.plan(config={"claim-classes": {"shop/data-db-*": "fast"}})
    fields = [edit["field"] for edit in plan.apps["db"]["edits"]]
    assert fields == ["spec.volumeClaimTemplates[name=data].spec.storageClassName"]
    assert (plan.errors, plan.findings("class-left")) == (set(), [])


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"claim-sizes": {"shop/data": 20}}, "not a size with a unit"),
        ({"claim-sizes": {"shop/data": "20GB"}}, "not a size with a unit"),
        ({"claim-excludes": {"shop/data": ["../up"]}}, "no path inside"),
        ({"claim-excludes": {"shop/data": ["/"]}}, "no path inside"),
        ({"claim-excludes": {"shop/data": ["*.log"]}}, "no wildcard"),
        ({"claim-classes": {"shop/data": "typo"}}, "There is no class typo"),
        ({"claim-sizes": {"shop/typo": "1Gi"}}, "There is no claim shop/typo"),
    ],
)
def test_a_setting_that_cannot_be_meant_is_refused(disks, config, cause):
    assert cause in disks.refusal("--claim", "shop/data", *TO_FAST, config=config)
