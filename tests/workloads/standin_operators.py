"""Stand-ins for operators that are not packaged. Each names the source whose rules it keeps."""

import time

from tests.lab import writers
from tests.lab.scenes import manifest
from tests.workloads import scenery
from tests.workloads.scenery import NS, is_ready, live, owned_by, patch
from tests.workloads.standin_controllers import POSTGRES, QUORUM

KAFKA, POD_SET = "kafka.strimzi.io/v1beta2/Kafka", "core.strimzi.io/v1beta2/StrimziPodSet"
ELASTIC = "elasticsearch.k8s.elastic.co/v1/Elasticsearch"
CONFIG = "apps.openshift.io/v1/DeploymentConfig"
BROKERS = [{"secret": "hunter2"}]
HEALTHY = "Cluster in healthy state"
WORKS = "[ ! -e /data/broken ]"
"""The operators' own pods are Ready while their volume lacks this file."""


def slow(*names):
    template = scenery.template(*names)
    writers.slow_down(template["spec"])
    return template


def _notes(obj):
    return obj["metadata"].get("annotations", {})


def _keep_pod(lab, owner, name, is_wanted):
    pod = lab.api.get("Pod", name, NS)
    if pod and not is_wanted:
        lab.api.delete("Pod", name, NS)
    elif is_wanted and not pod:
        metadata = {"ownerReferences": owned_by(owner)}
        spec = scenery.ready_if(slow(name)["spec"], WORKS)
        lab.api.create(manifest("v1", "Pod", name, NS, metadata=metadata, spec=spec))


def _keep(lab, manager, kind, name, **spec):
    now = lab.api.get(kind, name, NS)
    if not spec.items() <= now["spec"].items() and live(lab, manager) == manager:
        seen = {"resourceVersion": now["metadata"]["resourceVersion"]}
        patch(lab, now, {"metadata": seen, "spec": spec})


def _postgres(lab, cluster):
    """cloudnative-pg: internal/controller/cluster_controller.go, and status.go and reconciler.go
    in pkg/reconciler/hibernation."""
    if _notes(cluster).get("cnpg.io/reconciliationLoop") == "disabled":
        return
    pod, status = lab.api.get("Pod", "pg-1", NS), cluster.get("status", {})
    has_begun = any(c["reason"] != "WaitingForHealthy" for c in status.get("conditions", []))
    reason = None
    if _notes(cluster).get("cnpg.io/hibernation") == "on":
        reason = "DeletingPods" if pod else "Hibernated"
        reason = reason if has_begun or status.get("phase") == HEALTHY else "WaitingForHealthy"
    is_wanted = reason in (None, "WaitingForHealthy")
    changes = {
        "conditions": [{"type": "cnpg.io/hibernation", "reason": reason}] if reason else [],
        "readyInstances": int(is_ready(pod)),
    }
    if is_wanted:
        changes["phase"] = (
            HEALTHY if is_ready(pod) else "Waiting for the instances to become active"
        )
    patch(lab, cluster, {"status": changes})
    _keep_pod(lab, cluster, "pg-1", is_wanted)


class _Kafka:
    """strimzi-kafka-operator: AbstractOperator.java and KafkaReconciler.java. The pause is read
    only between two rounds, and a round writes its status last, once the pods are Ready."""

    SHORTEST_ROUND, LONGEST_ROUND = 3, 12

    def __init__(self):
        self._began = None

    def __call__(self, lab, kafka):
        def report(condition):
            patch(lab, kafka, {"status": {"conditions": [{"type": condition, "status": "True"}]}})

        if self._began is None:
            if _notes(kafka).get("strimzi.io/pause-reconciliation") == "true":
                report("ReconciliationPaused")
                return
            self._began = time.monotonic()
        lab.api.patch(POD_SET, "kafka", {"spec": {"pods": BROKERS}}, NS)
        works = is_ready(lab.api.get("Pod", "kafka-0", NS))
        if time.monotonic() - self._began > (self.SHORTEST_ROUND if works else self.LONGEST_ROUND):
            report("Ready" if works else "NotReady")
            self._began = None


def _pod_set(lab, pod_set):
    """strimzi-kafka-operator: StrimziPodSetController.java, which no pause stops."""
    _keep_pod(lab, pod_set, "kafka-0", pod_set["spec"]["pods"])


def needing_seed_hosts(stateful_set):
    """Ready only once its address is among the seed hosts, as a node that finds no master isn't."""
    pod = scenery.ready_if(stateful_set["template"]["spec"], 'grep -qx "$POD_IP" /acks/seed-hosts')
    address = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
    pod["containers"][0]["env"] = [address]
    return stateful_set


def _elasticsearch(lab, search):
    """cloud-on-k8s, in pkg/controller: common/unmanaged.go, elasticsearch/settings/masters.go and
    elasticsearch/nodespec/readiness_probe.go."""
    pods = lab.api.list("Pod", NS, labels="app=search")
    if _notes(live(lab, search)).get("eck.k8s.elastic.co/managed") == "false":
        return
    _keep(lab, search, "StatefulSet", "search", replicas=1)
    if addresses := [pod["status"]["podIP"] for pod in pods if "podIP" in pod["status"]]:
        lab.path(f"{writers.ACKS_FOLDER}/{NS}/seed-hosts").write_text("\n".join(addresses))


def _deployment_config(lab, config):
    """openshift-controller-manager: pkg/apps/deploymentconfig/deploymentconfig_controller.go."""
    if not config["spec"].get("paused"):
        name, replicas = f"{config['metadata']['name']}-1", config["spec"]["replicas"]
        _keep(lab, config, "ReplicationController", name, replicas=replicas)


def rules():
    return {
        POSTGRES: _postgres,
        KAFKA: _Kafka(),
        POD_SET: _pod_set,
        ELASTIC: _elasticsearch,
        CONFIG: _deployment_config,
        # Made up: an operator that refuses to be scaled to 0.
        QUORUM: lambda lab, it: (
            it["spec"].get("off") or _keep(lab, it, "StatefulSet", "quorum", replicas=1)
        ),
    }
