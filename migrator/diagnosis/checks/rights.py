"""Does each NFS provisioner's service account hold the rights that it needs?"""

from collections.abc import Iterator

from migrator.diagnosis.observed import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    ROLE,
    ROLE_BINDING,
    Observed,
)
from migrator.model.findings import Code, Finding
from migrator.model.kinds import STORAGE_CLASS
from migrator.model.objects import Obj, Ref, dig, namespace_of
from migrator.provisioners.legacy import Instance
from migrator.workloads.pods import pod_spec_of

RBAC_MISSING = Code("rbac-missing", "error", "A provisioner lacks a right that it needs.")

_Needs = dict[tuple[str, str], tuple[str, ...]]
_TO_PROVISION: _Needs = {
    ("", "persistentvolumes"): ("get", "list", "watch", "create", "delete"),
    ("", "persistentvolumeclaims"): ("list", "watch"),
    ("storage.k8s.io", "storageclasses"): ("get", "list", "watch"),
}
_TO_FOLLOW_A_POD: _Needs = {("", "nodes"): ("get",)}
_TO_LEAD: _Needs = {("", "endpoints"): ("get", "create", "update")}
_REFUSAL = r"is forbidden: User \S+ cannot .*"


def check(observed: Observed) -> Iterator[Finding]:
    for provisioner in observed.hosts:
        for instance in observed.instances_of(provisioner):
            yield from _about(observed, instance)


def _about(observed: Observed, instance: Instance) -> Iterator[Finding]:
    namespace = namespace_of(instance.obj)
    account = pod_spec_of(instance.obj).get("serviceAccountName") or "default"
    line = observed.logged(observed.pods_of(instance.obj), _REFUSAL)
    # An API server that uses RBAC always has this role.
    enforced = observed.is_dump or observed.view.snapshot.get(CLUSTER_ROLE.ref("cluster-admin"))
    if not (enforced and observed.knows(CLUSTER_ROLE) and observed.knows(CLUSTER_ROLE_BINDING)):
        if line:
            yield RBAC_MISSING.at(
                Ref.of(instance.obj),
                f"The API server refuses its service account {namespace}/{account}.",
                "Grant the right that the log names. Check that the bindings name this namespace.",
                f"its log says: {line}",
            )
        return
    everywhere = _rules(observed, observed.all(CLUSTER_ROLE_BINDING), namespace, account)
    waits_for_pods = any(
        one["provisioner"] == instance.name
        and one.get("volumeBindingMode") == "WaitForFirstConsumer"
        for one in observed.all(STORAGE_CLASS)
    )
    needs = _TO_PROVISION | (_TO_FOLLOW_A_POD if waits_for_pods else {})
    wanted = [("clusterrole", "", _lacking(needs, everywhere))]
    if _elects_a_leader(instance) and observed.knows(ROLE) and observed.knows(ROLE_BINDING):
        # One legacy release keeps its lock in kube-system.
        home = "kube-system" if ":v3.0." in instance.image else namespace
        bindings = [found for found in observed.all(ROLE_BINDING) if namespace_of(found) == home]
        rules = everywhere + _rules(observed, bindings, namespace, account)
        wanted.append(("role", f"-n {home} ", _lacking(_TO_LEAD, rules)))
    for kind, scope, lacking in wanted:
        if not lacking:
            continue
        verbs = ",".join(dict.fromkeys(verb for some in lacking.values() for verb in some))
        resources = ",".join(resource for _, resource in lacking)
        name = f"{namespace}-{account}-nfs"
        yield RBAC_MISSING.at(
            Ref.of(instance.obj),
            f"Its service account {namespace}/{account} lacks rights that a provisioner needs. "
            "Often a binding names another namespace.",
            f"`kubectl {scope}create {kind} {name} --verb={verbs} --resource={resources}`, then "
            f"`kubectl {scope}create {kind}binding {name} --{kind}={name} "
            f"--serviceaccount={namespace}:{account}`.",
            "no binding grants "
            + "; ".join(f"{', '.join(some)} on {key[1]}" for key, some in lacking.items())
            + (f". Its log says: {line}" if line else ""),
        )


def _elects_a_leader(instance: Instance) -> bool:
    switched_off = any(
        variable.get("name") == "ENABLE_LEADER_ELECTION"
        and str(variable.get("value")).lower() in ("false", "f", "0")
        for container in pod_spec_of(instance.obj).get("containers") or []
        for variable in container.get("env") or []
    )
    return instance.lineage != "in-house" and not instance.always_archives and not switched_off


def _rules(observed: Observed, bindings: list[Obj], namespace: str, account: str) -> list[Obj]:
    identities = {
        ("ServiceAccount", namespace, account),
        ("User", "", f"system:serviceaccount:{namespace}:{account}"),
        ("Group", "", f"system:serviceaccounts:{namespace}"),
        ("Group", "", "system:serviceaccounts"),
        ("Group", "", "system:authenticated"),
    }
    rules: list[Obj] = []
    for binding in bindings:
        if identities.isdisjoint(_subjects(binding)):
            continue
        name = dig(binding, "roleRef", "name", default="")
        is_local = dig(binding, "roleRef", "kind") == ROLE.name
        role = ROLE.ref(name, namespace_of(binding)) if is_local else CLUSTER_ROLE.ref(name)
        rules += dig(observed.view.snapshot.get(role), "rules", default=[])
    return rules


def _subjects(binding: Obj) -> Iterator[tuple[str, str, str]]:
    for subject in binding.get("subjects") or []:
        home = subject.get("namespace") or namespace_of(binding)
        kind = subject.get("kind")
        yield kind, home if kind == "ServiceAccount" else "", subject.get("name")


def _lacking(needs: _Needs, rules: list[Obj]) -> _Needs:
    def granted(group: str, resource: str, verb: str) -> bool:
        asked = {"apiGroups": group, "resources": resource, "verbs": verb}
        return any(
            all({value, "*"} & set(rule.get(key) or []) for key, value in asked.items())
            for rule in rules
        )

    left = {key: tuple(v for v in verbs if not granted(*key, v)) for key, verbs in needs.items()}
    return {key: verbs for key, verbs in left.items() if verbs}
