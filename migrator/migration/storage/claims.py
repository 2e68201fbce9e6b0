"""A claim's manifest, as it is made again for another PV."""

import copy

from migrator.migration.context import Run
from migrator.model.objects import Obj, annotations_of, dig, manifest_of, phase_of, uid_of
from migrator.model.plan import Volume
from migrator.model.storage import BETA_CLASS, claim_key_of, claim_ref, class_of
from migrator.model.well_known import MOVER_PREFIX, NUDGE_ANNOTATION
from migrator.state.records import Side

# With `bind-completed`, a new claim goes to Lost; the others describe the old binding.
# `bound-by-controller` is kept: it alone shows that the claim's author named no PV.
_BINDING_ANNOTATIONS = (
    "pv.kubernetes.io/bind-completed",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "control-plane.alpha.kubernetes.io/leader",
    NUDGE_ANNOTATION,
)


def rebound_claim(saved: Obj, pv_name: str, volume: Volume, side: Side) -> Obj:
    claim = copy.deepcopy(manifest_of(saved))
    notes = annotations_of(claim)
    claim["metadata"]["annotations"] = {k: notes[k] for k in notes if k not in _BINDING_ANNOTATIONS}
    claim["spec"]["volumeName"] = pv_name
    fit_to(claim, volume, side)
    return claim


def fit_to(claim: Obj, volume: Volume, side: Side) -> None:
    """Gives a claim, or a claim template, the class and access modes of that side."""
    _set_class(claim, volume.class_on(side))
    if modes := volume.access_modes.get(side):
        claim["spec"]["accessModes"] = modes


def is_the_movers(claim_key: str) -> bool:
    return claim_key.partition("/")[2].startswith(MOVER_PREFIX)


def _set_class(claim: Obj, storage_class: str) -> None:
    """In whichever way the claim names it. With no class at all, it would be given the default."""
    by_annotation = BETA_CLASS in annotations_of(claim)
    if by_annotation and class_of(claim) == storage_class:
        return
    if by_annotation:
        claim["metadata"]["annotations"][BETA_CLASS] = storage_class
    if not by_annotation or claim["spec"].get("storageClassName") is not None:
        claim["spec"]["storageClassName"] = storage_class


def is_pending(claim: Obj | None) -> bool:
    return claim is not None and phase_of(claim) == "Pending"


def bound_claim(run: Run, pv: Obj) -> Obj | None:
    key = claim_key_of(pv)
    claim = run.cluster.get(claim_ref(key)) if key else None
    return claim if claim and uid_of(claim) == dig(pv, "spec", "claimRef", "uid") else None
