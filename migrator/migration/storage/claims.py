"""A claim's manifest, as it is made again for another PV."""

import copy

from migrator.migration.context import Run
from migrator.model.objects import Obj, annotations_of, dig, manifest_of, phase_of, uid_of
from migrator.model.plan import Volume
from migrator.model.storage import claim_key_of, claim_ref
from migrator.model.well_known import MOVER_PREFIX, NUDGE_ANNOTATION
from migrator.planning.claim_specs import fit_claim
from migrator.state.records import Side

_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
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


def for_pv(saved: Obj, pv_name: str | None) -> Obj:
    claim = copy.deepcopy(manifest_of(saved))
    notes = {k: v for k, v in annotations_of(claim).items() if k not in _BINDING_ANNOTATIONS}
    if pv_name and not claim["spec"].get("volumeName"):
        notes[_BOUND_BY_CONTROLLER] = "yes"
    claim["metadata"]["annotations"] = notes
    claim["spec"].pop("volumeName", None)
    claim["spec"] |= {"volumeName": pv_name} if pv_name else {}
    return claim


def rebound_claim(saved: Obj, pv_name: str, volume: Volume, side: Side) -> Obj:
    claim = for_pv(saved, pv_name)
    fit_claim(claim, volume, side)
    return claim


def is_the_movers(claim_key: str) -> bool:
    return claim_key.partition("/")[2].startswith(MOVER_PREFIX)


def is_pending(claim: Obj | None) -> bool:
    return claim is not None and phase_of(claim) == "Pending"


def bound_claim(run: Run, pv: Obj) -> Obj | None:
    key = claim_key_of(pv)
    claim = run.cluster.get(claim_ref(key)) if key else None
    return claim if claim and uid_of(claim) == dig(pv, "spec", "claimRef", "uid") else None
