"""Can each claim be deleted and made again?"""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref, is_terminating
from migrator.planning.assessment import Assessment
from migrator.planning.manifest_edits import was_applied_with_its_pv

CLAIM_TERMINATING = Code("claim-terminating", "error", "A claim is being deleted.")
CLAIM_FINALIZER = Code("claim-finalizer", "error", "A finalizer could hold up the claim's swap.")
VOLUME_TERMINATING = Code("volume-terminating", "error", "A PV would vanish with its claim.")
VOLUME_PINNED = Code("volume-pinned", "warning", "A claim's manifest names the old PV.")

_PROTECTION = "kubernetes.io/pvc-protection"


def check(app: Assessment) -> Iterator[Finding]:
    for claim in app.claims:
        ref = Ref.of(claim)
        foreign = [
            name for name in claim["metadata"].get("finalizers") or [] if name != _PROTECTION
        ]
        if is_terminating(claim):
            yield CLAIM_TERMINATING.at(
                ref,
                "It is being deleted, and will go when its pods do.",
                "To keep its data, run `migrate apply --until prepared --skip-blocked` now: that "
                "sets its PV to Retain.",
            )
        elif foreign:
            yield CLAIM_FINALIZER.at(
                ref,
                f"It carries the finalizer {foreign[0]}, and migrate never strips one.",
                "Have the finalizer's owner release the claim, or use --route adopt.",
            )
        if app.edited and was_applied_with_its_pv(claim):
            yield VOLUME_PINNED.at(
                ref,
                "It was applied with spec.volumeName, which will name the old PV, so applying "
                "that manifest again will fail.",
                "After the cutover, set volumeName as `migrate manifests --git` says.",
            )
    for volume in app.volumes:
        pv = app.view.snapshot.get(kinds.PV.ref(volume.pv))
        if pv and is_terminating(pv):
            yield VOLUME_TERMINATING.at(
                volume.claim_ref,
                f"Its PV {volume.pv} is being deleted and would go in the swap, leaving no way "
                "back.",
                "Use the route adopt, which keeps the binding, or skip it under claim-routes.",
            )
