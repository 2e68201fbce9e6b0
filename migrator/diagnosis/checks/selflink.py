"""Kubernetes 1.20 stopped filling in selfLink, without which old provisioners cannot work."""

from collections.abc import Iterator

from migrator.diagnosis.observed import Observed, pending_phrase
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, dig, name_of
from migrator.model.snapshot import minor_version
from migrator.model.storage import class_of, is_default_class
from migrator.provisioners.legacy import Instance
from migrator.workloads.pods import pod_spec_of

SELFLINK = Code("selflink", "error", "The legacy provisioner cannot make volumes on this cluster.")
IN_HOUSE = Code("selflink-in-house", "error", "Another provisioner logs the selfLink error.")
SUSPECTED = Code(
    "selflink-suspected", "warning", "Claims wait for an unknown image whose log was not read."
)
AHEAD = Code("selflink-ahead", "warning", "The legacy provisioner will fail after an upgrade.")
STOPGAP = Code("selflink-stopgap", "warning", "RemoveSelfLink=false is set; 1.24 refuses it.")
FLAG_FATAL = Code("selflink-flag-fatal", "error", "RemoveSelfLink=false is set on 1.24 or later.")
LEGACY_IDLE = Code("legacy-idle", "info", "The legacy provisioner is installed, and not needed.")

SELFLINK_ERROR = r"selfLink was empty(, can't make reference)?"
_FLAG = "RemoveSelfLink=false"
_REMOVED_IN, _LOCKED_IN = 20, 24
_FIX = (
    "Rebuild it with sigs.k8s.io/sig-storage-lib-external-provisioner/v6 or later and the "
    "client-go that goes with it, which needs no selfLink. Provision and Delete then take a "
    "context, and Provision also returns a ProvisioningState. Meanwhile `migrate rescue --all` "
    "binds NFS claims; `migrate plan` moves off it instead."
)


def check(observed: Observed) -> Iterator[Finding]:
    version = observed.view.snapshot.identity.version
    minor = minor_version(version)
    sample = (*observed.classes, *observed.claims, *observed.all(kinds.PV))
    has_link = any(dig(obj, "metadata", "selfLink") for obj in sample)
    flagged = next(filter(_has_flag, observed.all(kinds.POD)), None)
    yield from _about_stopgap(version, has_link, flagged)
    # A dump's version is a kubelet's, and its objects may have been trimmed.
    predates = minor is not None and minor < _REMOVED_IN
    works = has_link or predates or bool(flagged and (minor or 0) < _LOCKED_IN and observed.is_dump)
    for provisioner, hosts in observed.hosts.items():
        instances = {Ref.of(found.obj): found for found in observed.instances_of(provisioner)}
        for host in hosts:
            yield from _about_host(observed, provisioner, host, instances.get(Ref.of(host)), works)
    in_use = {Ref.of(host) for hosts in observed.hosts.values() for host in hosts}
    for instance in observed.view.provisioners.instances:
        if instance.lineage == "legacy" and Ref.of(instance.obj) not in in_use:
            yield from _about_classless(observed, instance, works)


def _about_host(
    observed: Observed, provisioner: str, host: Obj, instance: Instance | None, works: bool
) -> Iterator[Finding]:
    ref, pods, waiting = Ref.of(host), observed.pods_of(host), observed.waiting_for(provisioner)
    line = None if works else observed.logged(pods, SELFLINK_ERROR)
    lineage = instance.lineage if instance else "in-house"
    log_was_read = any(Ref.of(pod) in observed.logs for pod in pods)
    if lineage == "legacy" and works:
        yield AHEAD.at(
            ref,
            "It works only while the API server fills in selfLink, which ends with Kubernetes "
            "1.20, or 1.24 with the stopgap. New claims will then stay Pending.",
            "Move off it before that upgrade: `migrate plan`.",
            _evidence(observed, host, None),
        )
    elif lineage == "legacy" and _is_superseded(observed, provisioner):
        yield _idle(ref, f"no claim uses a class of {provisioner}")
    elif lineage == "legacy" or (line and lineage == "successor"):
        yield _failure(observed, host, waiting, line)
    elif line:
        yield IN_HOUSE.at(
            ref,
            f"{provisioner} is built on a client library that needs selfLink, which Kubernetes "
            f"dropped in 1.20. {pending_phrase(waiting)}",
            _FIX,
            _evidence(observed, host, line),
        )
    elif lineage == "in-house" and waiting and not works and not log_was_read:
        yield SUSPECTED.at(
            ref,
            f"{provisioner} may need selfLink; its log would say. {pending_phrase(waiting)}",
            f'Look for "selfLink was empty" in its log. If it is there: {_FIX}',
            _evidence(observed, host, None),
        )


def _about_classless(observed: Observed, instance: Instance, works: bool) -> Iterator[Finding]:
    if observed.knows(kinds.STORAGE_CLASS):
        yield _idle(Ref.of(instance.obj), f"no class names {instance.name or 'it'}")
    elif not works:
        yield _failure(observed, instance.obj, observed.pending, None)


def _failure(observed: Observed, host: Obj, waiting: list[Obj], line: str | None) -> Finding:
    now = (
        "Bind the Pending claims now with `migrate rescue --all`. Then replace"
        if waiting
        else "Replace"
    )
    return SELFLINK.at(
        Ref.of(host),
        "This provisioner cannot make volumes: it needs selfLink, which Kubernetes dropped in "
        f"1.20. It raises no event, and bound volumes keep working. {pending_phrase(waiting)}",
        f"{now} the provisioner: `migrate plan` shows how, and changes nothing.",
        _evidence(observed, host, line),
    )


def _idle(ref: Ref, evidence: str) -> Finding:
    return LEGACY_IDLE.at(
        ref,
        "No new claim depends on this legacy provisioner. It can still delete its old volumes.",
        "After a migration, `migrate finalize` retires it.",
        evidence,
    )


def _is_superseded(observed: Observed, provisioner: str) -> bool:
    """As after a migration with --dest-class, which leaves the old class as it was."""
    own = [found for found in observed.classes if found["provisioner"] == provisioner]
    names = set(map(name_of, own))
    return (
        len(own) < len(observed.classes)
        and bool(observed.claims)
        and not any(map(is_default_class, own))
        and not any(class_of(claim) in names for claim in observed.claims)
    )


def _evidence(observed: Observed, host: Obj, line: str | None) -> str:
    version = observed.view.snapshot.identity.version or "of unknown version"
    image = next((one.get("image") for one in pod_spec_of(host).get("containers") or []), None)
    return f"Kubernetes {version}; image {image}" + (f"; its log says: {line}" if line else "")


def _has_flag(pod: Obj) -> bool:
    for container in pod_spec_of(pod).get("containers") or []:
        words = [*(container.get("command") or []), *(container.get("args") or [])]
        line = " ".join(map(str, words))
        if "apiserver" in f"{name_of(pod)} {line}" and _FLAG in line:
            return True
    return False


def _about_stopgap(version: str | None, has_link: bool, flagged: Obj | None) -> Iterator[Finding]:
    minor = minor_version(version) or 0
    where = "each API server (kubeadm: /etc/kubernetes/manifests/kube-apiserver.yaml)"
    subject = Ref.of(flagged) if flagged else "API server"
    seen = f"its --feature-gates has {_FLAG}" if flagged else "its replies still carry selfLink"
    evidence = f"Kubernetes {version or 'of unknown version'}; {seen}"
    if flagged and minor >= _LOCKED_IN:
        yield FLAG_FATAL.at(
            subject,
            f"From 1.24 on, an API server with {_FLAG} refuses to start.",
            f"Take the flag off {where}.",
            evidence,
        )
    elif flagged or (has_link and _REMOVED_IN <= minor < _LOCKED_IN):
        yield STOPGAP.at(
            subject,
            f"{_FLAG} works on 1.20 to 1.23 only. After an upgrade to 1.24 it keeps the API "
            "server from starting.",
            f"Before that upgrade, migrate (`migrate plan`) and take the flag off {where}.",
            evidence,
        )
