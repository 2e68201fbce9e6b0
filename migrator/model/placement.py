"""Where the pods that migrate makes may run, as the options say."""

from migrator.model.objects import Obj
from migrator.model.options import Options

NFS_SCC = "hostmount-anyuid"
"""OpenShift's narrowest SecurityContextConstraints that lets root mount an inline NFS volume."""


def placed(pod_spec: Obj, options: Options) -> Obj:
    """The pod's spec, with the options' placement added to its own."""
    selector = dict(label.split("=", 1) for label in options.node_selector if label)
    affinity = {"nodeAffinity": options.node_affinity} if options.node_affinity else {}
    tolerations = [_toleration(text) for text in options.toleration if text]
    fields = {
        "nodeSelector": pod_spec.get("nodeSelector", {}) | selector,
        "tolerations": pod_spec.get("tolerations", []) + tolerations,
        "affinity": pod_spec.get("affinity", {}) | affinity,
        "priorityClassName": options.priority_class,
    }
    return pod_spec | {key: value for key, value in fields.items() if value}


def place_workloads(manifests: list[Obj], options: Options) -> list[Obj]:
    """A DaemonSet belongs on every node."""
    for manifest in manifests:
        if manifest["kind"] in ("Deployment", "Job"):
            template = manifest["spec"]["template"]
            template["spec"] = placed(template["spec"], options)
    return manifests


def _toleration(text: str) -> Obj:
    taint, _, effect = text.partition(":")
    key, equals, value = taint.partition("=")
    fields = {"key": key.strip("*"), "operator": "Equal" if equals else "Exists"}
    return {k: v for k, v in (fields | {"value": value, "effect": effect}).items() if v}


def toleration_text(toleration: Obj) -> str:
    """As --toleration takes it."""
    value = "" if toleration.get("operator") == "Exists" else f"={toleration.get('value') or ''}"
    effect = f":{toleration['effect']}" if toleration.get("effect") else ""
    return f"{toleration.get('key') or '*'}{value}{effect}"


def limits_system_priorities(version: str | None, namespace: str) -> bool:
    """GKE allows the system priority classes outside kube-system only under a quota."""
    return "-gke" in (version or "") and namespace != "kube-system"


def scc_command(account: str, namespace: str, constraint: str = NFS_SCC) -> str:
    return f"oc adm policy add-scc-to-user {constraint} -z {account} -n {namespace}"
