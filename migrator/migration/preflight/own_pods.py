"""Can the pods that migrate makes be placed and admitted?"""

from collections.abc import Iterator
from contextlib import suppress

from migrator.cluster.errors import ApiError
from migrator.cluster.scheduling import PLACEMENT_FIX
from migrator.migration.context import Run
from migrator.migration.prepare.install import why_not_admitted
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.nodes import can_run
from migrator.model.objects import Kind, Obj, Ref, name_of
from migrator.model.placement import NFS_SCC, placed, scc_command
from migrator.workloads.pods import pod_spec_of

NO_NODE = Code("no-node-fits", "error", "migrate's own pods fit no node.", waivable=True)
NOT_ADMITTED = Code(
    "pod-not-admitted", "error", "Admission would refuse migrate's own pods.", waivable=True
)

_SCC = Kind("security.openshift.io", "SecurityContextConstraints")
_PRIORITY_CLASS = Kind("scheduling.k8s.io", "PriorityClass")


def own_pod_findings(run: Run, to_install: list[Obj], runs_jobs: bool) -> Iterator[Finding]:
    """`to_install` are the provisioner's manifests, however it is installed."""
    pods = {str(Ref.of(obj)): spec for obj in to_install if (spec := pod_spec_of(obj))}
    name = run.options.install_namespace
    namespace = run.cluster.get(kinds.NAMESPACE.ref(name)) if pods else None
    if namespace and (obstacle := why_not_admitted(run, namespace)):
        yield NOT_ADMITTED.at(Ref.of(namespace), *obstacle)
    accounts = {
        spec.get("serviceAccountName", "default"): run.destination.scc for spec in pods.values()
    }
    if runs_jobs:
        pods["the mover's Jobs"] = placed({}, run.options)
        accounts.setdefault("default", NFS_SCC)
    nodes = run.view().snapshot.all(kinds.NODE)
    for subject, spec in pods.items():
        if nodes and not any(can_run(node, spec) for node in nodes):
            yield NO_NODE.at(
                subject,
                f"No Ready node fits the node selector {spec.get('nodeSelector', {})} and the "
                f"tolerations {spec.get('tolerations', [])}.",
                f"{PLACEMENT_FIX} If an autoscaler adds such a node, pass --accept {NO_NODE.name}.",
            )
    with suppress(ApiError):  # What this login may not read shows when the first pod is made.
        priority = run.options.priority_class
        if pods and priority and not run.cluster.get(_PRIORITY_CLASS.ref(priority)):
            yield NOT_ADMITTED.at(
                _PRIORITY_CLASS.ref(priority),
                "It does not exist.",
                "Pass another --priority-class.",
            )
    with suppress(ApiError):
        yield from _about_constraints(run, name, accounts)


def _about_constraints(run: Run, namespace: str, accounts: dict[str, str]) -> Iterator[Finding]:
    constraints = list(run.cluster.items(_SCC)) if accounts else []
    for account, usual in accounts.items() if constraints else ():
        user = f"system:serviceaccount:{namespace}:{account}"
        groups = ["system:authenticated", "system:serviceaccounts"]
        groups.append(f"system:serviceaccounts:{namespace}")
        if not any(
            user in (one.get("users") or [])
            or set(groups) & set(one.get("groups") or [])
            or run.cluster.may("use", _SCC, namespace, name_of(one), (user, groups))
            for one in constraints
            if name_of(one) == usual or _is_as_wide(one, usual)
        ):
            yield NOT_ADMITTED.at(
                kinds.SERVICE_ACCOUNT.ref(account, namespace),
                "OpenShift would refuse its pods: it may use no SecurityContextConstraints that "
                "allows them.",
                f"Run `{scc_command(account, namespace, usual)}`. Create the namespace first, if "
                "it is not there.",
            )


def _is_as_wide(constraint: Obj, usual: str) -> bool:
    if usual == "privileged":
        return bool(constraint.get("allowPrivilegedContainer"))
    return bool({"nfs", "*"} & set(constraint.get("volumes") or []))
