"""Would scaling a workload down delete claims?"""

from collections.abc import Iterator

from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref, owner_ref, owners_of
from migrator.planning.assessment import Assessment
from migrator.workloads.autoscalers import SCALED_OBJECT, target_of
from migrator.workloads.holds import may_delete_claims
from migrator.workloads.pods import claim_templates_in
from migrator.workloads.recipes import KRUISE_CLONE_SET, deletes_claims_when_scaled

CLONESET_CLAIM = Code("cloneset-claim", "error", "Stopping a CloneSet would delete claims.")
SCALING_DELETES = Code(
    "scaling-deletes-claims", "error", "Something else scales a set that has whenScaled: Delete."
)


CUSTOM_SCALED = Code(
    "custom-resource-scaled", "warning", "A custom resource with no recipe is scaled to 0."
)
CUSTOM_MAY_DELETE = Code(
    "scaling-may-delete-claims",
    "error",
    "Scaling an unknown custom resource to 0 may delete its claims.",
    waivable=True,
)


def check(app: Assessment) -> Iterator[Finding]:
    for custom in (w for w in app.holds.scaled_blindly if w.ref not in app.holds.out_of_reach):
        # One that has moved has been through it.
        if any(map(deletes_claims_when_scaled, custom.members)):
            continue  # That is sure to, and is reported below.
        if may_delete_claims(custom, app.claims) and not app.has_moved:
            yield CUSTOM_MAY_DELETE.at(
                custom.ref,
                f"migrate does not know {custom.ref.kind}, and would scale it to 0. Its operator "
                "made these claims, and may then delete them.",
                "Give the app stop and start hooks, which replace that. Or, if its docs say that "
                f"scaling down keeps the claims, pass --accept {CUSTOM_MAY_DELETE.name}.",
            )
        else:
            yield CUSTOM_SCALED.at(
                custom.ref,
                f"migrate does not know {custom.ref.kind}, and will scale it to 0 and back.",
                "To stop it in another way, give the app hooks with `scale: false`.",
            )
    for clone_set in _clone_sets_with_claims(app):
        yield CLONESET_CLAIM.at(
            clone_set,
            "It has claim templates, and scaling a CloneSet down deletes the claims from them.",
            "Use the route adopt, which stops nothing, or skip its claims under claim-routes.",
        )
    # migrate's own stop sets Retain in the same patch. Nobody else's does.
    held = (app.view.snapshot.get(ref) for ref in app.holds.stops if ref.kind == SCALED_OBJECT)
    by_keda = {target_of(scaled_object) for scaled_object in held if scaled_object}
    for workload in app.workloads:
        for member in filter(deletes_claims_when_scaled, workload.members):
            ref = Ref.of(member)
            if member is not workload.obj or workload.operator:
                scaler = "its operator"
            elif (ref.kind.name, ref.namespace, ref.name) in by_keda:
                scaler = "KEDA"
            elif app.hooked:
                scaler = "the stop hook"
            else:
                continue
            yield SCALING_DELETES.at(
                ref,
                f"It has whenScaled: Delete, so its claims would go when {scaler} scales it down.",
                "Until it is migrated, set persistentVolumeClaimRetentionPolicy.whenScaled to "
                "Retain where it is defined.",
            )


def _clone_sets_with_claims(app: Assessment) -> list[Ref]:
    """Those claims go even if they are not among the ones that move."""
    members = (member for workload in app.workloads for member in workload.members)
    refs = [Ref.of(member) for member in members if claim_templates_in(member)]
    refs += [owner_ref(claim, owner) for claim in app.claims for owner in owners_of(claim)]
    return [ref for ref in dict.fromkeys(refs) if ref.kind == KRUISE_CLONE_SET]
