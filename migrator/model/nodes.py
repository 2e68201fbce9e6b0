"""Which nodes a pod or a PV can be on."""

from migrator.model.objects import (
    Obj,
    condition_of,
    dig,
    is_selected,
    labels_of,
    name_of,
)

_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")


def _matches(node: Obj, required: Obj | None) -> bool:
    """`required` is a NodeSelector. None allows every node."""

    def holds(term: Obj) -> bool:
        labels, fields = (
            {"matchExpressions": term.get(k)} for k in ("matchExpressions", "matchFields")
        )
        return is_selected(labels, labels_of(node)) and is_selected(
            fields, {"metadata.name": name_of(node)}
        )

    return not required or any(map(holds, required.get("nodeSelectorTerms") or []))


def can_mount(node: Obj, pv: Obj) -> bool:
    return _matches(node, dig(pv, "spec", "nodeAffinity", "required"))


def provisions_on(storage_class: Obj, node: Obj) -> bool:
    terms = [
        term.get("matchLabelExpressions") or []
        for term in storage_class.get("allowedTopologies") or []
    ]
    labels = labels_of(node)
    return not terms or any(
        all(labels.get(e["key"]) in e["values"] for e in term) for term in terms
    )


def lasting_taints(node: Obj) -> list[Obj]:
    """Those that keep pods away, and do not come from the node's condition."""
    return [
        taint
        for taint in dig(node, "spec", "taints", default=[])
        if taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith(_PASSING_TAINTS)
    ]


def _tolerates(toleration: Obj, taint: Obj) -> bool:
    any_value = toleration.get("operator") == "Exists"
    return (
        toleration.get("effect") in (None, "", taint["effect"])
        and toleration.get("key") in (None, "", taint["key"])
        and (any_value or toleration.get("value", "") == taint.get("value", ""))
    )


def is_not_ready(node: Obj) -> bool:
    """A dump may have lost its `status`."""
    return bool(condition_of(node, "Ready").get("status", "True") != "True")


def can_run(node: Obj, pod_spec: Obj) -> bool:
    """By selectors and taints. Room, and affinity to other pods, are not looked at."""
    if pod_spec.get("nodeName"):
        return bool(pod_spec["nodeName"] == name_of(node))
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    tolerations = pod_spec.get("tolerations") or []
    return (
        not is_not_ready(node)
        and not dig(node, "spec", "unschedulable")
        and dig(pod_spec, "nodeSelector", default={}).items() <= labels_of(node).items()
        and _matches(node, dig(pod_spec, "affinity", "nodeAffinity", required))
        and all(
            any(_tolerates(one, taint) for one in tolerations) for taint in lasting_taints(node)
        )
    )


def pinned_to(*node_names: str) -> Obj:
    """A pod's affinity. Unlike `nodeName`, it goes through the scheduler, which binds claims."""
    terms = [
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
        for name in node_names
    ]
    required = {"nodeSelectorTerms": terms}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def drawn_to(node: str) -> Obj:
    """An affinity that the scheduler may overrule."""
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    preferred = [{"weight": 100, "preference": here}]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
