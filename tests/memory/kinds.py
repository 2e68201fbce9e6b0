"""The kinds that the API server in memory serves: their URLs, defaults and fixed fields."""

from tests.lab.api import Resource

PV, CLAIM = "PersistentVolume", "PersistentVolumeClaim"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
PROTECTION = {PV: "kubernetes.io/pv-protection", CLAIM: "kubernetes.io/pvc-protection"}

_SERVED = {
    "v1": f"ConfigMap Endpoints Event Namespace Node {PV} {CLAIM} Pod ReplicationController "
    "ResourceQuota Secret Service ServiceAccount",
    "apps/v1": "DaemonSet Deployment ReplicaSet StatefulSet",
    "batch/v1": "CronJob Job",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "authentication.k8s.io/v1": "SelfSubjectReview",
    "authorization.k8s.io/v1": "SelfSubjectAccessReview",
    "autoscaling/v1": "HorizontalPodAutoscaler",
    "coordination.k8s.io/v1": "Lease",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "CSIDriver CSINode StorageClass",
}
_CLUSTER_WIDE = {
    *("Namespace", "Node", PV, "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding"),
    *("SelfSubjectReview", "SelfSubjectAccessReview", "PriorityClass"),
    *("CSIDriver", "CSINode", "StorageClass"),
}


def _plural(kind):
    word = kind.lower()
    return word + ("es" if word.endswith("ss") else "" if word.endswith("s") else "s")


RESOURCES = {
    kind: Resource(version, kind, _plural(kind), kind not in _CLUSTER_WIDE)
    for version, kinds in _SERVED.items()
    for kind in kinds.split()
}

DEFAULTS = {
    PV: {"spec": {"volumeMode": "Filesystem", "persistentVolumeReclaimPolicy": "Retain"}},
    CLAIM: {"spec": {"volumeMode": "Filesystem"}},
    "StorageClass": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
    "Pod": {"spec": {"restartPolicy": "Always", "terminationGracePeriodSeconds": 30}},
    "Deployment": {"spec": {"replicas": 1, "strategy": {"type": "RollingUpdate"}}},
    "ReplicaSet": {"spec": {"replicas": 1}},
    "StatefulSet": {
        "spec": {
            "replicas": 1,
            "podManagementPolicy": "OrderedReady",
            "updateStrategy": {"type": "RollingUpdate"},
            "persistentVolumeClaimRetentionPolicy": {
                "whenDeleted": "Retain",
                "whenScaled": "Retain",
            },
        }
    },
    "CronJob": {"spec": {"suspend": False}},
    "Job": {"spec": {"parallelism": 1}},
    "Service": {"spec": {"clusterIP": "10.96.0.10"}},
}
FIRST_STATUS = {
    **{kind: {"phase": "Pending"} for kind in (PV, CLAIM, "Pod")},
    **{kind: {} for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")},
    **{kind: {} for kind in ("CronJob", "Job")},
    "Namespace": {"phase": "Active"},
}

_FIXED = {
    PV: ("nfs", "csi", "local", "hostPath", "volumeMode"),
    CLAIM: ("accessModes", "storageClassName", "selector", "volumeMode"),
    "StorageClass": ("provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"),
    "StatefulSet": ("volumeClaimTemplates", "selector", "serviceName", "podManagementPolicy"),
    "Deployment": ("selector",),
    "Job": ("template",),
    "Pod": ("volumes",),
}
_FIXED_ONCE_SET = {PV: ("nodeAffinity",), CLAIM: ("volumeName",), "Pod": ("nodeName",)}


def fixed_field_changed(old, new):
    """The name of one, or None."""
    kind, was, now = old["kind"], old.get("spec", old), new.get("spec", new)
    fields = [*_FIXED.get(kind, ()), *(f for f in _FIXED_ONCE_SET.get(kind, ()) if f in was)]
    if kind == CLAIM and notes(old).get(BETA_CLASS) != notes(new).get(BETA_CLASS):
        return BETA_CLASS
    return next((field for field in fields if was.get(field) != now.get(field)), None)


def name(obj):
    return obj["metadata"]["name"]


def namespace(obj):
    return obj["metadata"].get("namespace")


def uid(obj):
    return obj["metadata"]["uid"]


def labels(obj):
    return obj["metadata"].get("labels", {})


def notes(obj):
    return obj["metadata"].get("annotations", {})


def owners(obj):
    return obj["metadata"].get("ownerReferences", [])


def finalizers(obj):
    return obj["metadata"].get("finalizers", [])


def phase(obj):
    return obj["status"].get("phase")


def is_terminating(obj):
    return "deletionTimestamp" in obj["metadata"]


def is_finished(pod):
    return phase(pod) in ("Succeeded", "Failed")


def is_ready(pod):
    conditions = pod["status"].get("conditions", ())
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


def claims_of(pod):
    volumes = pod["spec"].get("volumes", ())
    return [
        v["persistentVolumeClaim"]["claimName"] for v in volumes if "persistentVolumeClaim" in v
    ]
