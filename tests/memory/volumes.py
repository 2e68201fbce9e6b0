"""The controllers of PVs and claims: the binder, and the two protections."""

from migrator.model.units import parse_quantity
from tests.memory import kinds
from tests.memory.kinds import CLAIM, PV, is_terminating, name, namespace, notes, phase, uid
from tests.standins.serving import PROVISIONED_BY

SELECTED_NODE = "volume.kubernetes.io/selected-node"
_COMPLETED = "pv.kubernetes.io/bind-completed"
_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_PROVISIONER_NOTES = [f"volume.{beta}kubernetes.io/storage-provisioner" for beta in ("", "beta.")]


def class_of(obj):
    return notes(obj).get(kinds.BETA_CLASS, obj["spec"].get("storageClassName", ""))


def waits_for_a_pod(store, claim):
    found = store.get("StorageClass", class_of(claim))
    is_lazy = found and found["volumeBindingMode"] == "WaitForFirstConsumer"
    return is_lazy and SELECTED_NODE not in notes(claim)


def bind_claims(store):
    for claim in store.list(CLAIM):
        wanted = claim["spec"].get("volumeName")
        pv = store.get(PV, wanted) if wanted else _best_match(store, claim)
        holder = pv and pv["spec"].get("claimRef")
        if _COMPLETED in notes(claim):
            if not (wanted and pv) or (holder and holder.get("uid") != uid(claim)):
                store.change(claim, status={"phase": "Lost"})
            elif not holder or phase(claim) != "Bound" or phase(pv) != "Bound":
                _bind(store, pv, claim)
        elif pv and (_is_reserved_for(pv, claim) if holder else _suits(pv, claim)):
            _bind(store, pv, claim)
        elif not wanted:
            _ask_the_provisioner(store, claim)


def release_volumes(store):
    for pv in store.list(PV):
        holder = pv["spec"].get("claimRef", {})
        claim = "uid" in holder and store.get(CLAIM, holder["name"], holder["namespace"])
        is_doomed = pv["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        if "uid" not in holder:
            _enter(store, pv, "Available")
        elif not claim or uid(claim) != holder["uid"]:
            has_a_deleter = PROVISIONED_BY in notes(pv) or "csi" in pv["spec"]
            has_failed = phase(pv) == "Failed" or (is_doomed and not has_a_deleter)
            _enter(store, pv, "Failed" if has_failed else "Released")
        elif claim["spec"].get("volumeName") in (None, name(pv)):
            continue
        elif is_doomed and PROVISIONED_BY in notes(pv):
            _enter(store, pv, "Released")
        elif _BY_CONTROLLER in notes(pv):
            store.change(
                pv, metadata={"annotations": {_BY_CONTROLLER: None}}, spec={"claimRef": None}
            )
        else:
            store.change(pv, spec={"claimRef": {"uid": None}})


def lift_protection(store):
    for claim in filter(is_terminating, store.list(CLAIM)):
        pods = (pod for pod in store.list("Pod", namespace(claim)) if "nodeName" in pod["spec"])
        if not any(name(claim) in kinds.claims_of(pod) for pod in pods):
            store.drop_finalizer(claim, kinds.PROTECTION[CLAIM])
    for pv in filter(is_terminating, store.list(PV)):
        if phase(pv) != "Bound":
            store.drop_finalizer(pv, kinds.PROTECTION[PV])


def _enter(store, pv, new_phase):
    if phase(pv) != new_phase:
        store.change(pv, status={"phase": new_phase})


def _is_reserved_for(pv, claim):
    holder = pv["spec"].get("claimRef", {})
    is_named = (holder.get("namespace"), holder.get("name")) == (namespace(claim), name(claim))
    return is_named and holder.get("uid") in (None, uid(claim))


def _size(pv):
    return parse_quantity(pv["spec"]["capacity"]["storage"])


def _fits(pv, claim):
    asked = claim["spec"]
    return (
        not is_terminating(pv)
        and _size(pv) >= parse_quantity(asked["resources"]["requests"]["storage"])
        and set(asked["accessModes"]) <= set(pv["spec"]["accessModes"])
    )


def _suits(pv, claim):
    return _fits(pv, claim) and class_of(pv) == class_of(claim)


def _best_match(store, claim):
    pvs = store.list(PV)
    reserved = [pv for pv in pvs if _is_reserved_for(pv, claim) and _fits(pv, claim)]
    free = [pv for pv in pvs if "claimRef" not in pv["spec"] and _suits(pv, claim)]
    return min(reserved or ([] if waits_for_a_pod(store, claim) else free), key=_size, default=None)


def _bind(store, pv, claim):
    holder = {"apiVersion": "v1", "kind": CLAIM} | {
        key: claim["metadata"][key] for key in ("namespace", "name", "uid", "resourceVersion")
    }
    chosen = {_BY_CONTROLLER: "yes"}
    store.change(
        pv,
        metadata={"annotations": {} if "claimRef" in pv["spec"] else chosen},
        spec={"claimRef": holder},
        status={"phase": "Bound"},
    )
    marks = {_COMPLETED: "yes"} | ({} if "volumeName" in claim["spec"] else chosen)
    store.change(
        claim,
        metadata={"annotations": marks},
        spec={"volumeName": name(pv)},
        status={"phase": "Bound"} | {key: pv["spec"][key] for key in ("accessModes", "capacity")},
    )


def _ask_the_provisioner(store, claim):
    found = store.get("StorageClass", class_of(claim))
    if found and not waits_for_a_pod(store, claim):
        asked = dict.fromkeys(_PROVISIONER_NOTES, found["provisioner"])
        store.change(claim, metadata={"annotations": asked})
