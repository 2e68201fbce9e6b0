"""`--to class`, with a stand-in for a node-local provisioner."""

import pytest

from tests.lab import scenes, writers
from tests.lab.second_node import SECOND_NODE, add_second_node
from tests.routes.checks import mover_objects
from tests.routes.scenarios import SCENARIOS
from tests.standins.launch import LOCAL_CLASS, start_local

TO_LOCAL = ("--to", "class", "--dest-class", LOCAL_CLASS)


def node_of(pv):
    return pv["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0][
        "values"
    ][0]


@pytest.mark.exhaustive
def test_each_volume_lands_where_its_pod_runs_and_comes_back(lab):
    add_second_node(lab)
    start_local(lab)
    scenes.legacy_install(lab, running=False)
    taint = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}
    lab.api.patch("Node", SECOND_NODE, {"spec": {"taints": [taint]}})
    volumes = {}
    for name, node in (("web", "lab"), ("db", SECOND_NODE)):
        volumes[name] = scenes.legacy_volume(
            lab, "shop", name, size="1Mi", files={"big": bytes(3 << 20) if name == "db" else "x"}
        )
        pod = writers.writer_pod("shop", [name]) | {
            "nodeSelector": {"kubernetes.io/hostname": node},
            "tolerations": [taint],
        }
        writers.slow_down(pod)
        writers.writing_deployment(
            lab, "shop", name, name, template={"metadata": {"labels": {"app": name}}, "spec": pod}
        )
    refusal = lab.migrate("plan", "--dest-class", LOCAL_CLASS, expect=2).stderr
    assert "--to class" in refusal

    lab.migrate("plan", *TO_LOCAL)
    assert "so its new PV gets 1Gi" in lab.migrate("apply", "--yes").stderr

    pvs = {name: scenes.pv_of(lab, "shop", name) for name in volumes}
    assert {name: node_of(pv) for name, pv in pvs.items()} == {"web": "lab", "db": SECOND_NODE}
    assert [pv["spec"]["capacity"]["storage"] for pv in pvs.values()] == ["1Mi", "1Gi"]
    claim = lab.api.get("PersistentVolumeClaim", "db", "shop")["spec"]
    assert (claim["storageClassName"], claim["accessModes"]) == (LOCAL_CLASS, ["ReadWriteOnce"])
    assert {entry.name for entry in scenes.folder_of(lab, "shop", "db").iterdir()} == {
        "big",
        writers.WRITES_FILE,
    }

    lab.migrate("rollback", "--only", "shop.db", "--sync-back", "--yes")
    assert scenes.folder_of(lab, "shop", "db") == volumes["db"].folder
    assert lab.api.get("PersistentVolumeClaim", "db", "shop")["spec"]["accessModes"] == [
        "ReadWriteMany"
    ]
    writers.wait_writing(lab, "shop", *volumes)
    assert [writers.lost_writes(lab, "shop", name) for name in volumes] == [[], []]
    assert mover_objects(lab) == []


@pytest.mark.exhaustive
def test_a_stateful_set_on_two_nodes_moves_and_a_shared_claim_is_blocked(lab):
    add_second_node(lab)
    start_local(lab)
    scenes.legacy_install(lab, running=False)

    def spread(name, pod):
        apart = {
            "labelSelector": {"matchLabels": {"app": name}},
            "topologyKey": "kubernetes.io/hostname",
        }
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
        return {"metadata": {"labels": {"app": name}}, "spec": pod | {"affinity": affinity}}

    pod = writers.writer_pod("shop", templates=["data"]) | {"securityContext": {"fsGroup": 999}}
    claims = [
        v.claim for v in writers.writing_statefulset(lab, "shop", "db", template=spread("db", pod))
    ]
    scenes.legacy_volume(lab, "shop", "shared")
    template = spread("web", writers.writer_pod("shop", ["shared"]))
    writers.writing_deployment(lab, "shop", "web", "shared", replicas=2, template=template)

    findings = lab.migrate("plan", *TO_LOCAL, "-o", "json", expect=3).json["findings"]
    errors = {f["code"]: f["app"] for f in findings if f["severity"] == "error"}
    assert errors == {"needs-several-nodes": "shop.web", "class-fs-group": "shop.db"}
    lab.migrate("plan", *TO_LOCAL, "--accept", "class-fs-group", "--rolling", expect=3)
    lab.migrate("apply", "--yes", "--skip-blocked")
    lab.migrate("verify", "--yes")
    lab.migrate("finalize", "--yes", "--only", "shop.db", "--delete-source-data")

    assert {node_of(scenes.pv_of(lab, "shop", claim)) for claim in claims} == {"lab", SECOND_NODE}
    writers.wait_writing(lab, "shop", *claims)
    assert [writers.lost_writes(lab, "shop", claim) for claim in claims] == [[], []]
    [template] = lab.api.get("StatefulSet", "db", "shop")["spec"]["volumeClaimTemplates"]
    assert template["spec"]["storageClassName"] == LOCAL_CLASS


@pytest.mark.exhaustive
def test_nothing_stops_where_the_copy_or_the_pod_has_no_place_and_abort_frees_the_volume(
    lab, scene_of
):
    scene = scene_of("web", scenario=SCENARIOS["copy-class"])
    pods, level = scene.pods("web"), "pod-security.kubernetes.io/enforce"
    lab.api.patch("Namespace", "shop", {"metadata": {"labels": {level: "restricted"}}})
    assert f"ns shop {level}=baseline" in scene.run("apply", expect=3).stderr
    lab.api.patch("Namespace", "shop", {"metadata": {"labels": {level: None}}})
    scene.run("apply", "--until", "staged")

    add_second_node(lab)
    lab.api.patch(
        "Deployment",
        "web",
        {
            "spec": {
                "paused": True,
                "template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": SECOND_NODE}}},
            }
        },
        "shop",
    )
    assert (
        "No node on which Deployment/shop/web can be scheduled"
        in scene.run("apply", expect=1).stderr
    )
    assert scene.pods("web") == pods

    scene.run("abort", "--delete-copies")
    assert [pv["metadata"]["name"] for pv in lab.api.list("PersistentVolume")] == [
        scene.volumes["web"].pv
    ]
    assert list(lab.path("/srv/local/lab").iterdir()) == []
