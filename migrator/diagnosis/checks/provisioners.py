"""Does something run each class's provisioner?"""

from collections.abc import Iterator

from migrator.diagnosis.checks.images import pull_failure
from migrator.diagnosis.observed import Observed, pending_phrase
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Kind, Obj, Ref, dig, name_of
from migrator.model.storage import NFS_CSI_DRIVER, class_of
from migrator.model.units import listed
from migrator.workloads.pods import is_ready, trouble_of

MISSING = Code("provisioner-missing", "error", "Claims wait for a provisioner that nothing runs.")
UNSERVED = Code("provisioner-absent", "warning", "An NFS class has no running provisioner.")
DOWN = Code("provisioner-down", "error", "Claims wait for a provisioner that has no Ready pod.")


def check(observed: Observed) -> Iterator[Finding]:
    for storage_class in observed.classes:
        name = storage_class["provisioner"]
        waiting = [c for c in observed.waiting_for(name) if class_of(c) == name_of(storage_class)]
        if not (waiting or observed.is_nfs(name)):
            continue
        if hosts := observed.hosts[name]:
            if all(troubles := [_trouble(observed, host) for host in hosts]):
                yield from _down(observed, hosts[0], name, troubles[0] or "")
        elif _is_absent(observed, name):
            yield _missing(observed, storage_class, waiting)


def _is_absent(observed: Observed, name: str) -> bool:
    if name.startswith("kubernetes.io/") or observed.view.snapshot.get(kinds.CSI_DRIVER.ref(name)):
        return False
    if observed.view.provisioners.lineage_of(name):
        return observed.knows(kinds.POD) or observed.knows(kinds.DEPLOYMENT)
    if name == NFS_CSI_DRIVER:
        return observed.knows(kinds.CSI_DRIVER)
    # Some provisioners have their name built in; one that is at work raises events.
    at_work = any(
        observed.last_event(claim, reason)
        for claim in observed.waiting_for(name)
        for reason in ("Provisioning", "ProvisioningFailed")
    )
    return (
        observed.knows(kinds.POD)
        and not at_work
        and ("/" in name or observed.knows(kinds.CSI_DRIVER))
    )


def _missing(observed: Observed, storage_class: Obj, waiting: list[Obj]) -> Finding:
    name = storage_class["provisioner"]
    others = sorted({found.name for found in observed.view.provisioners.instances if found.name})
    fix = "Install that provisioner, or delete the class if nothing needs it."
    if others:
        fix = (
            f"If {others[0]} is meant, create the class again with that provisioner (the field "
            f"cannot be edited). Else: {fix}"
        )
    if observed.view.provisioners.lineage_of(name):
        fix += " `migrate plan` gives it a new one"
        fix += "; `migrate rescue --all` binds the claims now." if waiting else "."
    return (MISSING if waiting else UNSERVED).at(
        Ref.of(storage_class),
        f"It names the provisioner {name}, and nothing here runs under that name. "
        + pending_phrase(waiting),
        fix,
        f"NFS provisioners found: {listed(others) or 'none'}",
    )


def _trouble(observed: Observed, host: Obj) -> str | None:
    pods = observed.pods_of(host)
    if any(map(is_ready, pods)) or dig(host, "status", "readyReplicas"):
        return None
    if dig(host, "spec", "replicas") == 0:
        return "it is scaled to 0"
    if pods and "status" in pods[0]:
        event = observed.last_event(pods[0])
        return f"pod {name_of(pods[0])} {trouble_of(pods[0])}" + (f"; {event}" if event else "")
    if "status" not in host or Kind.of(host) == kinds.DAEMON_SET:
        return None
    conditions = dig(host, "status", "conditions", default=[])
    refusals = (c.get("message") for c in conditions if c.get("type") == "ReplicaFailure")
    return str(next(refusals, None) or "it has no Ready pod")


def _down(observed: Observed, host: Obj, name: str, trouble: str) -> Iterator[Finding]:
    if any(map(pull_failure, observed.pods_of(host))):
        return
    ref, waiting = Ref.of(host), observed.waiting_for(name)
    is_legacy = observed.view.provisioners.lineage_of(name) == "legacy"
    fix = f"See `kubectl describe {ref.kubectl}` and its pod."
    if dig(host, "spec", "replicas") == 0:
        fix = f"Start it: `kubectl scale {ref.kubectl} --replicas=1`."
    if is_legacy:
        fix = (
            "Replace it (`migrate plan`) instead of starting it: once up, it deletes or archives "
            "every Released volume whose policy is Delete."
        )
    yield (DOWN if waiting else UNSERVED).at(
        ref, f"The provisioner {name} is not running. {pending_phrase(waiting)}", fix, trouble
    )
