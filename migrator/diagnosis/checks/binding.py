"""Why a claim does not bind to the PV that was meant for it."""

import json
from collections.abc import Iterator
from contextlib import suppress

from migrator.diagnosis.observed import Observed
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import (
    Obj,
    Ref,
    dig,
    is_selected,
    key_of,
    labels_of,
    name_of,
    phase_of,
    uid_of,
)
from migrator.model.storage import claim_key_of, class_of, folder_of, provisioner_of
from migrator.model.units import parse_quantity

BLOCK_ON_NFS = Code("block-on-nfs", "error", "volumeMode is Block, which NFS cannot serve.")
MODE = Code("volume-mode-mismatch", "error", "A claim and its PV differ in volumeMode.")
SIZE = Code("size-mismatch", "error", "A claim asks for more than its PV offers.")
ACCESS = Code("access-mode-mismatch", "error", "A claim asks for an access mode that its PV lacks.")
CLASS = Code("class-mismatch", "error", "A claim and its PV name different classes.")
SELECTOR = Code("selector-mismatch", "error", "A claim's selector matches no free PV.")
STALE = Code("stale-claim-ref", "error", "A PV is still reserved for a claim that was deleted.")
TAKEN = Code("volume-taken", "error", "A claim names a PV that belongs to another claim.")
NO_VOLUME = Code("volume-missing", "error", "The PV that a claim needs does not exist.")

_NO_PROVISIONER = "kubernetes.io/no-provisioner"
# A PV that differs in more ways than this was hardly meant for the claim.
_NEAR_MISS = 2
_FILESYSTEM = "Create the claim, and any PV written for it, again with `volumeMode: Filesystem`."


def check(observed: Observed) -> Iterator[Finding]:
    pvs = observed.all(kinds.PV)
    free = [pv for pv in pvs if not provisioner_of(pv) and phase_of(pv) != "Bound"]
    reserved = {claim_key_of(pv): pv for pv in pvs if not provisioner_of(pv)}
    for claim in observed.pending:
        if not observed.awaits_a_pod(claim):
            yield from _about_pending(observed, claim, reserved.get(key_of(claim)), free)
    for pv in observed.view.user_pvs:
        bound = observed.view.claim_bound_to(pv)
        if bound and _mode(pv) == "Block" and phase_of(bound) == "Bound":
            yield _block(bound, f"{Ref.of(pv)} is NFS with volumeMode Block")
    for claim in observed.claims:
        if phase_of(claim) != "Lost":
            continue
        name = dig(claim, "spec", "volumeName", default="")
        if (found := observed.view.snapshot.get(kinds.PV.ref(name))) and claim_key_of(found):
            own = json.dumps({"spec": {"claimRef": {"uid": uid_of(claim)}}})
            is_namesake = claim_key_of(found) == key_of(claim)
            yield TAKEN.at(
                Ref.of(claim),
                f"It is Lost: its PV {name} belongs to "
                f"{'an earlier' if is_namesake else 'the'} claim {claim_key_of(found)}.",
                f"To give it that PV, run `kubectl patch pv {name} --type merge -p '{own}'`."
                if is_namesake
                else "Leave that PV alone. Create this claim again without volumeName, and copy "
                "into it what it needs.",
                f"claimRef names {claim_key_of(found)}",
            )
        else:
            yield NO_VOLUME.at(
                Ref.of(claim),
                "It is Lost: its PV was deleted, or given to another claim.",
                "Do not delete the claim. Create the PV again under its name, on the same folder.",
                f"volumeName {dig(claim, 'spec', 'volumeName')}",
            )


def _about_pending(
    observed: Observed, claim: Obj, reserved: Obj | None, free: list[Obj]
) -> Iterator[Finding]:
    ref, provisioner = Ref.of(claim), observed.provisioner_for(claim)
    if named := dig(claim, "spec", "volumeName"):
        if pv := observed.view.snapshot.get(kinds.PV.ref(named)):
            yield from _mismatches(claim, pv)
        elif observed.knows(kinds.PV):
            fix = "Create that PV, or create the claim again without volumeName."
            message = "It names a PV that does not exist, so no provisioner will serve it."
            yield NO_VOLUME.at(ref, message, fix, f"volumeName {named}")
        return
    if reserved:
        yield from _mismatches(claim, reserved)
        return
    selector = dig(claim, "spec", "selector")
    if provisioner not in ("", _NO_PROVISIONER) and not selector:
        # A provisioner is expected to serve it, so only a namesake can have been meant.
        near = [pv for pv in free if name_of(pv) == name_of(claim)]
    else:
        near = sorted(free, key=lambda pv: class_of(pv) != class_of(claim))
        near = [pv for pv in near if class_of(pv) == class_of(claim) or not claim_key_of(pv)]
    misses = [list(_mismatches(claim, pv)) for pv in near]
    nearest = min(misses, key=len, default=None)
    if nearest is not None and len(nearest) <= _NEAR_MISS:
        yield from nearest
    elif _mode(claim) == "Block" and observed.is_nfs(provisioner):
        yield _block(claim, f"class {class_of(claim)} is NFS")
    elif selector:
        yield SELECTOR.at(
            ref,
            "It picks a PV by selector. No free PV fits, and provisioners refuse such claims.",
            "Create a PV with those labels, or create the claim again without the selector.",
            f"selector {json.dumps(selector)}",
        )
    elif dig(claim, "spec", "storageClassName") == class_of(claim) == "" and observed.knows(
        kinds.PV
    ):
        yield NO_VOLUME.at(
            ref,
            'With storageClassName "" it can only take a hand-written PV, and none fits.',
            "Create a PV for it, or create the claim again with a class.",
            f"{len(free)} free hand-written PVs",
        )


def _mismatches(claim: Obj, pv: Obj) -> Iterator[Finding]:
    ref, volume = Ref.of(claim), Ref.of(pv)
    patch = f"kubectl patch pv {volume.name} --type merge -p"

    def found(code: Code, why: str, change: Obj, evidence: str) -> Finding:
        message = f"It cannot bind to {volume}: {why}."
        return code.at(ref, message, f"`{patch} '{json.dumps(change)}'`", evidence)

    holder, uid = claim_key_of(pv), dig(pv, "spec", "claimRef", "uid")
    if holder and holder != key_of(claim) and phase_of(pv) not in ("Released", "Failed"):
        message = f"It cannot bind to {volume}, which belongs to another claim."
        yield TAKEN.at(ref, message, "Give it a PV of its own.", f"claimRef names {holder}")
    elif uid and uid != uid_of(claim):
        # Never cleared: with no claimRef, any claim could take the PV and its data.
        reservation = {"namespace": ref.namespace, "name": ref.name, "uid": None}
        yield found(
            STALE,
            f"that is still reserved for an earlier {holder}, whose data it holds",
            {"spec": {"claimRef": reservation | {"resourceVersion": None}}},
            f"claimRef has uid {uid}; the claim's is {uid_of(claim)}",
        )
    modes = f"volumeMode: claim {_mode(claim)}, PV {_mode(pv)}"
    if "Block" in (_mode(claim), _mode(pv)) and folder_of(pv["spec"]):
        yield _block(claim, f"{volume} is NFS; {modes}")
    elif _mode(claim) != _mode(pv):
        message = f"It cannot bind to {volume}: their volume modes differ."
        yield MODE.at(ref, message, "Create one of them again with the other's mode.", modes)
    asked = dig(claim, "spec", "resources", "requests", "storage")
    offered = dig(pv, "spec", "capacity", "storage")
    with suppress(ValueError):
        if parse_quantity(asked) > parse_quantity(offered):
            change: Obj = {"spec": {"capacity": {"storage": asked}}}
            yield found(SIZE, "that is too small", change, f"claim {asked}, PV {offered}")
    wanted, given = (dig(obj, "spec", "accessModes", default=[]) for obj in (claim, pv))
    if lacking := [mode for mode in wanted if mode not in given]:
        change = {"spec": {"accessModes": [*given, *lacking]}}
        evidence = f"claim {', '.join(wanted)}; PV {', '.join(given)}"
        yield found(ACCESS, f"that lacks the access mode {lacking[0]}", change, evidence)
    if holder == key_of(claim):
        return  # A reservation overrides class and selector.
    if class_of(claim) != class_of(pv):
        change = {"spec": {"storageClassName": class_of(claim)}}
        evidence = f'claim "{class_of(claim)}", PV "{class_of(pv)}"'
        yield found(CLASS, "their classes differ", change, evidence)
    selector = dig(claim, "spec", "selector")
    if (
        selector
        and not dig(claim, "spec", "volumeName")
        and not is_selected(selector, labels_of(pv))
    ):
        yield SELECTOR.at(
            ref,
            f"It cannot bind to {volume}: its selector does not match that PV's labels.",
            f"Label the PV to match: `kubectl label --overwrite pv {volume.name} KEY=VALUE`.",
            f"selector {json.dumps(selector)}; labels {json.dumps(labels_of(pv))}",
        )


def _block(claim: Obj, evidence: str) -> Finding:
    message = "NFS serves files, not block devices, so volumeMode Block can never work."
    return BLOCK_ON_NFS.at(Ref.of(claim), message, _FILESYSTEM, evidence)


def _mode(obj: Obj) -> str:
    return str(dig(obj, "spec", "volumeMode", default="Filesystem"))
