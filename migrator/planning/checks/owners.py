"""Can each workload be stopped, and will it stay so?"""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref, is_custom
from migrator.planning.assessment import Assessment
from migrator.planning.dump_files import add_to_dump
from migrator.workloads.autoscalers import SCALED_OBJECT
from migrator.workloads.consumers import controlling_owner
from migrator.workloads.managers import MANAGERS
from migrator.workloads.recipes import RECIPES

UNKNOWN_OPERATOR = Code(
    "unknown-operator", "error", "An owner is of a kind that migrate cannot stop."
)
MANAGER_UNREACHABLE = Code(
    "manager-unreachable",
    "error",
    "A controller that would undo the stop cannot be paused.",
    waivable=True,
)
API_UNAVAILABLE = Code(
    "api-unavailable", "error", "A kind that may use the claims cannot be listed.", waivable=True
)


def check(app: Assessment) -> Iterator[Finding]:
    unreadable = app.view.snapshot.unreadable
    for kind, why in unreadable.items():
        if kind not in MANAGERS and why.matters:
            yield API_UNAVAILABLE.at(
                kind,
                f"It cannot be listed, so it may hide a user of these claims: {why.reason}",
                f"Fix that API or grant the right; if none of them "
                f"{'scales this app' if kind == SCALED_OBJECT else 'uses these claims'}, "
                f"pass --accept {API_UNAVAILABLE.name}.",
            )
    if app.hooked:
        return
    for operator, subject in _operators(app).items():
        yield _unknown(app, subject, operator)
    for ref, sign in app.holds.out_of_reach.items():
        yield UNKNOWN_OPERATOR.at(
            ref,
            f"migrate does not know {ref.kind}, and scaling it to 0 would leave pods: {sign}.",
            _give_hooks(app, "keep its operator from scaling the workloads beneath it up"),
        )
    for ref in app.holds.unreachable:
        cause = (
            unreadable[ref.kind].reason
            if ref.kind in unreadable
            else "it is not in this cluster or dump."
        )
        by_hand = MANAGERS[ref.kind].by_hand.format(name=ref.name, namespace=ref.namespace)
        if app.view.snapshot.identity.server is None:
            by_hand_or_dump = f"If it is in the cluster, {add_to_dump([ref.kind])} Else pause"
        else:
            by_hand_or_dump = "Pause"
        yield MANAGER_UNREACHABLE.at(
            ref,
            f"It manages this app and would undo the stop, but cannot be paused: {cause}",
            f"{by_hand_or_dump} it yourself ({by_hand}) and pass --accept "
            f"{MANAGER_UNREACHABLE.name}, or give the app stop and start hooks in the config.",
        )


def _operators(app: Assessment) -> dict[Ref, Ref]:
    """Each unknown operator, with the first thing that it owns."""
    by_rank = sorted(app.workloads, key=lambda workload: workload.operator == workload.ref)
    owned = {w.ref: w.operator for w in by_rank if w.operator} | app.holds.overruled
    for claim in app.claims:
        # Even scaled to zero, an operator makes a claim of its own again the moment it is gone.
        owner = controlling_owner(claim)
        if owner and is_custom(owner.kind) and owner.kind not in (*RECIPES, *MANAGERS):
            owned[Ref.of(claim)] = owner
    return {operator: subject for subject, operator in reversed(owned.items())}


def _unknown(app: Assessment, subject: Ref, operator: Ref) -> Finding:
    if operator.kind in RECIPES and operator.kind not in app.view.snapshot.unreadable:
        return UNKNOWN_OPERATOR.at(
            subject,
            f"It belongs to {operator}, which is not in this cluster or dump.",
            f"With a dump, {add_to_dump([operator.kind])} If the owner was just deleted, plan "
            "again once its pods are gone.",
        )
    if subject.kind == kinds.PVC and not app.workloads:
        key = f"{subject.namespace}/{subject.name}"
        word = app.view.owned_claim_patterns.get((subject.namespace, operator.kind), key)
        return UNKNOWN_OPERATOR.at(
            subject,
            f"It belongs to {operator} ({operator.kind}), which may make it again during the "
            "switch. Nothing runs on it.",
            f'If it is left from a finished run, add `claim-routes: {{"{word}": skip}}` to the '
            "config. To move it, use --route adopt, or give it stop and start hooks.",
        )
    action = "pause or scale down its operator" + (
        " and remove its pods" if subject.kind == kinds.POD else ""
    )
    if operator.kind == kinds.NODE:
        cause, action = "is a static pod", "move its manifest out of the kubelet's folder"
    elif operator == subject:
        cause = (
            f"has a pod template that mounts these volumes, and migrate does not know how to stop "
            f"a {subject.kind}"
        )
        action = "keep it from starting pods"
    elif why := app.view.snapshot.unreadable.get(operator.kind):
        cause = f"belongs to {operator}, which cannot be read ({why.reason})"
    else:
        cause = f"belongs to {operator} ({operator.kind}), which migrate does not know how to stop"
    return UNKNOWN_OPERATOR.at(subject, f"It {cause}.", _give_hooks(app, action))


def _give_hooks(app: Assessment, action: str) -> str:
    return (
        "In the config, add `hooks: "
        f"{{{app.volumes[0].claim}: {{stop: COMMAND, start: COMMAND}}}}`: "
        f"stop must {action}, and start must undo that. Or use --route adopt, which stops nothing."
    )
