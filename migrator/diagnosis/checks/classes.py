"""Classes that are missing, and the default class."""

from collections.abc import Iterator

from migrator.diagnosis.observed import Observed, pending_phrase
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, dig, key_of, name_of
from migrator.model.storage import BETA_CLASS, class_of, is_default_class, provisioner_of
from migrator.model.units import count, listed
from migrator.planning.class_checks import class_findings

CLASS_MISSING = Code("class-missing", "error", "Pending claims name a class that does not exist.")
CLASS_GONE = Code("class-gone", "warning", "The class of provisioned NFS volumes was deleted.")
NO_DEFAULT = Code("no-default-class", "error", "A claim names no class, and there is no default.")
DEFAULT_UNSET = Code("default-class-unset", "info", "No class is the default.")

_MAKE_DEFAULT = (
    "`kubectl annotate storageclass NAME storageclass.kubernetes.io/is-default-class=true`"
)


def check(observed: Observed) -> Iterator[Finding]:
    if observed.knows(kinds.STORAGE_CLASS):
        yield from _missing(observed)
        yield from _default(observed)
        yield from class_findings(observed.view, [])


def _missing(observed: Observed) -> Iterator[Finding]:
    existing = f"classes here: {listed(sorted(map(name_of, observed.classes))) or 'none'}"
    # Hand-written PVs and their claims may agree on a class name that has no object.
    by_hand = {class_of(pv) for pv in observed.all(kinds.PV) if not provisioner_of(pv)}
    waiting: dict[str, list[Obj]] = {}
    bound: dict[str, list[str]] = {}
    for pv in observed.view.user_pvs:
        if provisioner_of(pv) and (claim := observed.view.claim_bound_to(pv)):
            bound.setdefault(class_of(pv), []).append(key_of(claim))
    for claim in observed.pending:
        if not dig(claim, "spec", "volumeName") and class_of(claim) not in by_hand - set(bound):
            waiting.setdefault(class_of(claim), []).append(claim)
    for name in sorted({*waiting, *bound}):
        if not name or observed.view.storage_class(name):
            continue
        fix = (
            "If `helm uninstall` took it after a migration, `migrate verify` says what to run. "
            "Before one, `migrate plan` creates it for a new provisioner."
            if name in bound
            else "Create the class. If the name is a typo, delete the claims and create them with "
            "the right one: a claim's class cannot be edited."
        )
        ref = kinds.STORAGE_CLASS.ref(name)
        if name in waiting:
            message = f"There is no such class. {pending_phrase(waiting[name])}"
            yield CLASS_MISSING.at(ref, message, fix, existing)
        else:
            message = (
                f"There is no such class, though {count(len(bound[name]), 'bound claim')} came "
                "from it. Those keep working; new ones will stay Pending."
            )
            yield CLASS_GONE.at(ref, message, fix, existing)


def _default(observed: Observed) -> Iterator[Finding]:
    if any(map(is_default_class, observed.classes)):
        return
    evidence = f"none of {count(len(observed.classes), 'class')} is marked default"
    classless = [
        claim
        for claim in observed.pending
        if dig(claim, "metadata", "annotations", BETA_CLASS) is None
        and all(
            dig(claim, "spec", key) is None
            for key in ("storageClassName", "volumeName", "selector")
        )
    ]
    for claim in classless:
        yield NO_DEFAULT.at(
            Ref.of(claim),
            "It names no class and there is no default, so no provisioner will serve it.",
            f"Mark one: {_MAKE_DEFAULT}. Before Kubernetes 1.26, then create the claim again.",
            evidence,
        )
    if observed.classes and not classless:
        yield DEFAULT_UNSET.at(
            kinds.STORAGE_CLASS.name,
            "There is no default class: a claim that names none would stay Pending.",
            f"If you want one: {_MAKE_DEFAULT}.",
            evidence,
        )
