"""Can each claim be deleted and made again?"""

from collections.abc import Iterator

from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref, is_terminating
from migrator.planning.assessment import Assessment

CLAIM_TERMINATING = Code("claim-terminating", "error", "A claim is being deleted.")
CLAIM_FINALIZER = Code("claim-finalizer", "error", "A finalizer could hold up the claim's swap.")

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
