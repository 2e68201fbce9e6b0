"""The pods that migrate makes go where the old provisioner's does."""

import json

import pytest

from tests.cli.offline import migrate

TOLERATIONS = [
    {"key": "dedicated", "operator": "Equal", "value": "storage", "effect": "NoSchedule"}
]
ZONE = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
PLACEMENT = {
    "tolerations": TOLERATIONS,
    "nodeSelector": {"nfs": "allowed"},
    "affinity": {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [ZONE]}
        }
    },
    "priorityClassName": "system-cluster-critical",
    "imagePullSecrets": [{"name": "mirror"}],
}


@pytest.fixture
def placed(cluster):
    cluster.storage_class(parameters={"archiveOnDelete": "false"})
    cluster.provisioner()["spec"]["template"]["spec"] |= PLACEMENT
    cluster.volume("web")
    return cluster


def pods_after(cluster, *options):
    cluster.plan(*options)
    items = json.loads(migrate("manifests", cluster.folder / "plan.yaml", "-o", "json").stdout)
    return {
        item["kind"]: item["spec"]["template"]["spec"]
        for item in items["items"]
        if "template" in item.get("spec", {})
    }


def test_it_is_inherited_unless_it_is_given(placed):
    assert PLACEMENT.items() <= pods_after(placed)["Deployment"].items()
    assert "Secret/infra/mirror" in placed.plan().said("pull-secret-needed")

    given = ("--toleration", "*", "--node-selector", "", "--priority-class", "")
    pod = pods_after(placed, *given)["Deployment"]
    assert pod["tolerations"] == [{"operator": "Exists"}]
    assert not {"nodeSelector", "affinity", "priorityClassName"} & set(pod)


def test_the_csi_plugin_stays_on_every_node_and_gke_gets_no_system_priority(placed):
    placed.add("v1/Node", "node", None, status={"nodeInfo": {"kubeletVersion": "v1.29.4-gke.100"}})

    pods = pods_after(placed, "--to", "csi")

    assert [("nfs" in pod["nodeSelector"]) for pod in pods.values()] == [True, False]
    assert [pod.get("priorityClassName") for pod in pods.values()] == [None, None]
