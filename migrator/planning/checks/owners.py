"""Can each workload be stopped, and will it stay so?"""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Kind, Ref, owners_of
from migrator.planning.assessment import Assessment
from migrator.workloads.autoscalers import SCALED_OBJECT
from migrator.workloads.consumers import Workload
from migrator.workloads.managers import MANAGERS
from migrator.workloads.recipes import KRUISE_CLONE_SET

UNKNOWN_OPERATOR = Code(
    "unknown-operator", "error", "An owner is of a kind that migrate cannot stop."
)
MANAGER_UNREACHABLE = Code(
    "manager-unreachable",
    "error",
    "A controller that would undo the stop cannot be paused.",
    waivable=True,
)
CLONESET_CLAIM = Code("cloneset-claim", "error", "Stopping a CloneSet would delete the claim.")
API_UNAVAILABLE = Code(
    "api-unavailable", "error", "A kind that may use the claims cannot be listed.", waivable=True
)


def check(app: Assessment) -> Iterator[Finding]:
    for claim in app.claims:
        if any(Kind.of(owner) == KRUISE_CLONE_SET for owner in owners_of(claim)):
            yield CLONESET_CLAIM.at(
                Ref.of(claim),
                "It comes from a CloneSet's template, and scaling a CloneSet down deletes such "
                "claims.",
                "Use the route adopt, which stops nothing, or skip it under claim-routes.",
            )
    unreadable = app.view.snapshot.unreadable
    for kind, why in unreadable.items():
        if kind not in MANAGERS and why.matters:
            yield API_UNAVAILABLE.at(
                kind,
                f"It cannot be listed, so it may hide a user of these claims: {why.reason}",
                f"Mend that API or grant the right; if none of them "
                f"{'scales this app' if kind == SCALED_OBJECT else 'uses these claims'}, "
                f"pass --accept {API_UNAVAILABLE.name}.",
            )
    if app.hooked:
        return
    for workload in app.workloads:
        if workload.operator:
            yield _unknown(app, workload, workload.operator)
    for ref in app.holds.unreachable:
        cause = (
            unreadable[ref.kind].reason
            if ref.kind in unreadable
            else "it is not in this cluster or dump."
        )
        by_hand = MANAGERS[ref.kind].by_hand.format(name=ref.name, namespace=ref.namespace)
        yield MANAGER_UNREACHABLE.at(
            ref,
            f"It manages this app and would undo the stop, but cannot be paused: {cause}",
            f"Pause it yourself ({by_hand}) and pass --accept {MANAGER_UNREACHABLE.name}, "
            "or give the app stop and start hooks in the config.",
        )


def _unknown(app: Assessment, workload: Workload, operator: Ref) -> Finding:
    if operator.kind == kinds.NODE:
        cause, action = "is a static pod", "move its manifest out of the kubelet's folder"
    elif why := app.view.snapshot.unreadable.get(operator.kind):
        cause, action = (
            f"belongs to {operator}, which cannot be read ({why.reason})",
            "pause its operator",
        )
    else:
        cause = f"belongs to {operator} ({operator.kind}), which migrate does not know how to stop"
        action = "pause or scale down its operator" + (
            " and remove its pods" if workload.ref.kind == kinds.POD else ""
        )
    return UNKNOWN_OPERATOR.at(
        workload.ref,
        f"It {cause}.",
        "In the config, add `hooks: "
        f"{{{app.volumes[0].claim}: {{stop: COMMAND, start: COMMAND}}}}`: "
        f"stop must {action}, and start must undo that. Or use --route adopt, which stops nothing.",
    )
