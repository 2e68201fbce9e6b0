"""Which volumes are the legacy provisioner's, whatever things are called."""

import pytest

from tests.planning.clusters import CLASS, EXPORT, LEGACY, PROVISIONER, SERVER, SUCCESSOR


def container_of(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("nfs", "registry.example.com/open-ali/nfs-client-provisioner"),
        ("fuseim.pri/ifs", "quay.io/external_storage/nfs-client-provisioner-arm:latest"),
        ("cluster.local/a-nfs-client-provisioner", "192.0.2.7:5000/nfs-client-provisioner"),
        ("biosino.org/database", "192.0.2.7:4000/nfs-client-provisioner@sha256:0123"),
        ("k8s-sigs.io/nfs-subdir-external-provisioner", LEGACY),
        ("storage", "registry.example.com/platform/own-provisioner:7"),
    ],
)
def test_any_name_and_any_mirror_is_recognised(cluster, name, image):
    cluster.provisioner(name, image)
    cluster.storage_class(provisioner=name)
    cluster.volume("data", provisioner=name)

    plan = cluster.plan()

    assert plan.routes == {"data": "copy"}
    assert plan.classes[CLASS]["provisioner"] != name
    assert [old["provisioner"] for old in plan.json["legacy"]] == [name]


@pytest.mark.parametrize(
    "by_name",
    [("--source-class", CLASS), ("--source-provisioner", PROVISIONER), ("--claim", "shop/data")],
)
def test_the_successor_under_the_old_name_is_healthy_unless_selected_by_name(cluster, by_name):
    cluster.provisioner(image=SUCCESSOR)
    cluster.storage_class()
    cluster.volume("data")

    plan = cluster.plan()

    assert (plan.routes, plan.classes) == ({"data": "skip"}, {})
    assert "healthy" in plan.volumes["data"]["reason"]
    assert not plan.volumes["data"]["retain"]
    assert cluster.plan(*by_name).routes == {"data": "copy"}


@pytest.mark.parametrize(("legacy_replicas", "route"), [(0, "skip"), (1, "copy")])
def test_a_legacy_instance_beside_its_successor_counts_only_while_it_runs(
    cluster, legacy_replicas, route
):
    cluster.install()
    cluster.objects[0]["spec"]["replicas"] = legacy_replicas
    cluster.provisioner(image=SUCCESSOR)
    cluster.volume("data")

    assert cluster.plan().routes == {"data": route}


@pytest.mark.parametrize("class_remains", [True, False])
def test_with_the_provisioner_gone_the_pvs_are_enough(cluster, class_remains):
    if class_remains:
        cluster.storage_class()
    cluster.volume("data")

    plan = cluster.plan()

    assert plan.routes == {"data": "copy"}
    assert [(i["server"], i["path"]) for i in plan.json["installs"]] == [(SERVER, EXPORT)]
    assert list(plan.classes) == [CLASS]
    assert bool(plan.findings("class-recreated")) != class_remains


def test_a_bare_pod_is_a_provisioner_and_no_user_of_the_export(cluster):
    cluster.provisioner(bare=True)
    cluster.storage_class()
    cluster.volume("data", path=f"{EXPORT}/unusual/name")

    plan = cluster.plan()

    assert plan.routes == {"data": "copy"}
    assert plan.apps["data"]["workloads"] == []


def test_a_pod_is_not_retired_apart_from_its_deployment_when_the_dump_lacks_replica_sets(cluster):
    deployment = cluster.provisioner()
    name = f"{deployment['metadata']['name']}-5d9"
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": name}}
    cluster.add(
        "v1/Pod", f"{name}-x", "infra", owner=owner, spec=deployment["spec"]["template"]["spec"]
    )
    cluster.volume("data")

    assert [old["uid"] for old in cluster.plan().json["legacy"]] == [deployment["metadata"]["uid"]]


@pytest.mark.parametrize("image", [LEGACY, SUCCESSOR])
@pytest.mark.parametrize("source", ["valueFrom", "envFrom", "expansion"])
def test_env_from_a_secret_is_made_up_for_by_the_mount(cluster, source, image):
    container = container_of(cluster.provisioner(image=image))
    for entry in container["env"]:
        entry["value"] = "$(FROM_A_SECRET)"
        if source == "valueFrom":
            entry["valueFrom"] = {"secretKeyRef": {"name": "nfs", "key": entry.pop("value")}}
    if source == "envFrom":
        container |= {"env": [], "envFrom": [{"configMapRef": {"name": "nfs"}}]}
    cluster.storage_class()
    cluster.volume("data", path=f"{EXPORT}/unusual/name")

    volume = cluster.plan().volumes["data"]

    assert (volume["route"], volume["export"]) == ("copy" if image == LEGACY else "skip", EXPORT)


def with_a_hidden_name(deployment):
    container_of(deployment).update(env=[], envFrom=[{"secretRef": {"name": "nfs"}}])


@pytest.mark.parametrize("legacy_is_there", [False, True])
def test_a_successor_with_a_hidden_name_vouches_for_no_other_name(cluster, legacy_is_there):
    with_a_hidden_name(cluster.provisioner(image=SUCCESSOR))
    if legacy_is_there:
        with_a_hidden_name(cluster.provisioner())
    cluster.volume("data")
    cluster.volume("healthy", "new", "successor")

    assert cluster.plan().errors == {"provisioner-ambiguous"}
    plan = cluster.plan("--source-provisioner", PROVISIONER)
    assert (plan.errors, plan.routes) == (set(), {"data": "copy"})


def test_a_provisioner_that_may_serve_other_volumes_is_not_retired(cluster):
    with_a_hidden_name(cluster.provisioner())
    cluster.volume("data")
    assert len(cluster.plan().json["legacy"]) == 1
    cluster.volume("stays", "other", "example.com/other")

    plan = cluster.plan("--source-class", CLASS)

    assert (plan.routes, plan.json["legacy"]) == ({"data": "copy"}, [])
    assert "kubectl delete" in plan.said("provisioner-unnamed")


def test_a_hidden_name_with_only_pending_claims_is_reported_and_can_be_mended(cluster):
    with_a_hidden_name(cluster.provisioner())
    cluster.storage_class()
    cluster.claim("waiting")

    assert "--source-class" in cluster.plan().said("provisioner-unnamed")
    plan = cluster.plan("--source-class", CLASS)
    assert "shop/waiting" in plan.said("class-handover")
    assert [(i["server"], i["path"]) for i in plan.json["installs"]] == [(SERVER, EXPORT)]


def test_the_charts_own_volume_for_the_whole_export_is_no_user_volume(cluster):
    pod = cluster.provisioner()["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "root", "persistentVolumeClaim": {"claimName": "root"}}]
    cluster.volume("infra/root", "", None, path=EXPORT)
    cluster.volume("data")

    assert cluster.plan().routes == {"infra/root": "skip", "data": "copy"}


def test_the_beta_annotation_names_the_class_and_beats_the_field(cluster):
    cluster.install()
    claim, _ = cluster.volume("data", beta=True)
    claim["spec"]["storageClassName"] = "other"
    cluster.claim("waiting", beta=True)

    plan = cluster.plan("--source-class", CLASS)

    assert plan.volumes["data"]["dest_class"] == CLASS
    assert "shop/waiting" in plan.said("class-handover")


def test_several_classes_exports_and_servers_each_keep_their_settings(cluster):
    cluster.install(parameters={"archiveOnDelete": "false"}, mountOptions=["vers=3"])
    cluster.storage_class("kept", reclaimPolicy="Retain", allowVolumeExpansion=True)
    places = {"logs": (SERVER, "/exports/logs"), "far": ("192.0.2.9", EXPORT)}
    for name, (server, export) in places.items():
        cluster.provisioner(name, server=server, path=export)
        cluster.storage_class(name, name)
        cluster.volume(name, name, name, server, export)
    cluster.volume("data")[1]["spec"]["mountOptions"] = ["vers=4.1"]
    cluster.volume("kept", "kept")

    plan = cluster.plan()

    installs = {install["name"]: install for install in plan.json["installs"]}
    for claim, place in (places | dict.fromkeys(("data", "kept"), (SERVER, EXPORT))).items():
        install = installs[plan.volumes[claim]["install"]]
        assert (install["server"], install["path"]) == place
        assert (
            plan.classes[plan.volumes[claim]["dest_class"]]["provisioner"] == install["provisioner"]
        )
    assert plan.volumes["data"]["mount_options"] == ["vers=4.1"]
    assert plan.classes[CLASS]["mountOptions"] == ["vers=3"]
    assert (plan.volumes["data"]["deletion"], plan.volumes["kept"]["deletion"]) == (
        "delete",
        "archive",
    )
    assert (
        plan.classes["kept"].items()
        >= {"reclaimPolicy": "Retain", "allowVolumeExpansion": True}.items()
    )


@pytest.mark.parametrize(("export", "spelled"), [(EXPORT, f"{EXPORT}/"), ("/", "//")])
def test_untidy_paths_and_mount_options_plan_as_the_clean_ones_do(cluster, export, spelled):
    def planned(root, folder, options):
        cluster.objects.clear()
        cluster.provisioner(path=root)
        cluster.storage_class(mountOptions=options)
        cluster.volume("data", path=folder)[1]["spec"]["mountOptions"] = options
        plan = cluster.plan("--route", "auto")
        assert plan.routes == {"data": "adopt"}
        return [plan.json[part] for part in ("volumes", "installs", "classes")]

    clean = planned(export, f"{export.rstrip('/')}/data", ["hard", "vers=3"])

    assert planned(spelled, f"{spelled}/data/", ["hard, vers=3"]) == clean


@pytest.mark.parametrize(
    ("image", "parameters", "deletion"),
    [
        ("lizhenliang/nfs-client-provisioner:v2.0.0", {"archiveOnDelete": "false"}, "archive"),
        (LEGACY, {"archiveOnDelete": "F"}, "delete"),
        (LEGACY, {}, "archive"),
        (LEGACY, {"onDelete": "delete"}, "archive"),
        (LEGACY, {"archiveOnDelete": "no"}, "retain"),
        ("own-build:1", {"archiveOnDelete": "false", "onDelete": "retain"}, "retain"),
        ("own-build:1", {"onDelete": "delete"}, "archive"),
        (SUCCESSOR, {"archiveOnDelete": "true", "onDelete": "delete"}, "delete"),
    ],
)
def test_the_new_class_does_with_a_deleted_claim_what_the_old_one_did(
    cluster, image, parameters, deletion
):
    cluster.provisioner(image=image)
    cluster.storage_class(parameters=parameters)
    cluster.volume("data")

    new = cluster.plan("--source-class", CLASS).classes[CLASS]["parameters"]

    archives = "archive" if new.get("archiveOnDelete", "true") == "true" else "delete"
    assert new.get("onDelete", archives) == deletion


def test_volumes_that_cannot_move_are_listed_with_the_reason(cluster):
    cluster.install()
    cluster.volume("static", "", None, path=f"{EXPORT}/by-hand")
    cluster.volume("block", volumeMode="Block")
    cluster.volume("picky", selector={"matchLabels": {"a": "b"}})
    cluster.volume("foreign", "other", "example.com/filer", path="/filer/vol1")
    cluster.volume("served", "ganesha", "example.com/nfs", path="/export/pvc-1")[1]["metadata"][
        "annotations"
    ]["Provisioner_Id"] = "1"
    cluster.volume("scratch")[0]["metadata"]["ownerReferences"] = [
        {"apiVersion": "v1", "kind": "Pod", "name": "p"}
    ]
    reasons = {
        "static": "--claim shop/static",
        "block": "Block",
        "picky": "selector",
        "foreign": "example.com/filer",
        "served": "inside the cluster",
        "scratch": "ephemeral",
    }

    plan = cluster.plan()

    assert plan.routes == dict.fromkeys(reasons, "skip")
    for claim, reason in reasons.items():
        assert reason in plan.volumes[claim]["reason"]


def test_a_hand_written_pv_moves_when_named_but_never_onto_a_guessed_export(cluster):
    cluster.install()
    cluster.volume("near", "", None, path=f"{EXPORT}/by-hand")
    cluster.volume("far", "", None, "192.0.2.9", path=f"{EXPORT}/by/hand")

    plan = cluster.plan("--claim", "shop/near", "--claim", "shop/far")

    assert plan.routes == {"near": "copy", "far": "blocked"}
    assert plan.volumes["near"]["reclaim_policy"] == "Retain"
    assert plan.findings("static-volume")
    assert "--nfs-path" in plan.said("route-impossible")


def test_a_rescued_volume_moves_whoever_failed_to_provision_it(cluster):
    cluster.provisioner(image=SUCCESSOR)
    _, pv = cluster.volume("data", provisioner=None)
    pv["metadata"]["annotations"] = {"nfs-migrator/rescued-from": PROVISIONER}

    assert cluster.plan().routes == {"data": "copy"}


def test_released_and_available_pvs_are_retained_and_reported_not_copied(cluster):
    cluster.install()
    cluster.volume("reborn")[1]["status"]["phase"] = "Released"
    claim, available = cluster.volume("gone")
    cluster.objects.remove(claim)
    available["status"]["phase"] = "Available"
    del available["spec"]["claimRef"]

    plan = cluster.plan()

    assert [(v["route"], v["retain"]) for v in plan.volumes.values()] == [("skip", True)] * 2
    assert len(plan.findings("unbound-volume")) == 2
    assert plan.apps == {}


def test_other_storage_with_the_same_parameter_names_is_left_alone(cluster):
    cluster.storage_class("local", "rancher.io/local-path", parameters={"pathPattern": "x"})
    cluster.storage_class("nas", "nas.example.com", parameters={"archiveOnDelete": "true"})
    cluster.add("storage.k8s.io/v1/CSIDriver", "nas.example.com", None)

    assert cluster.plan("--nfs-server", SERVER, "--nfs-path", EXPORT).classes == {}
