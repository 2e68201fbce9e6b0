"""Logins that hold the shipped roles and nothing more."""

from contextlib import contextmanager

import yaml

from tests.lab.scenes import RBAC, manifest

STATE_NAMESPACE = "nfs-migrator"


def shipped_logins(lab):
    """The environments of one login that may only plan, and one that may apply."""
    for item in lab.migrate("manifests", "--rbac", "-o", "json").json["items"]:
        lab.api.apply(item)
    return _login(lab, "nfs-migrator-plan"), _login(lab, "nfs-migrator-apply")


def login_of_the_job(lab):
    """With just the rights that `manifests --job` gives."""
    printed = lab.migrate("manifests", "--job").stdout
    account, *roles, _job = yaml.safe_load_all(printed)
    for obj in (account, *roles):
        lab.api.create(obj)
    names = account["metadata"]
    return {"KUBECONFIG": str(lab.kubeconfig_for(names["name"], names["namespace"]))}


@contextmanager
def without_the_right_to(lab, verb, resource):
    """Takes each rule that grants it out of the applying role, for the block."""
    role, user = "nfs-migrator-apply", "system:serviceaccount:default:nfs-migrator-apply"
    rules = lab.api.get("ClusterRole", role)["rules"]

    def put_in_force(wanted, answer):
        lab.api.patch("ClusterRole", role, {"rules": wanted})
        kind, _, part = resource.partition("/")
        asking = ("auth", "can-i", verb, kind, f"--subresource={part}", "-A", "--as", user)
        lab.wait("the role", lambda: lab.kubectl(*asking, check=False).stdout.strip() == answer)

    put_in_force(
        [r for r in rules if not (verb in r["verbs"] and resource in r["resources"])], "no"
    )
    yield
    put_in_force(rules, "yes")


def _login(lab, role):
    lab.api.create(manifest("v1", "ServiceAccount", role, "default"))
    subjects = [{"kind": "ServiceAccount", "name": role, "namespace": "default"}]
    for kind, namespace in (("ClusterRole", None), ("Role", STATE_NAMESPACE)):
        reference = {"apiGroup": RBAC, "kind": kind, "name": role}
        binding = manifest(f"{RBAC}/v1", f"{kind}Binding", role, namespace)
        lab.api.create(binding | {"roleRef": reference, "subjects": subjects})
    return {"KUBECONFIG": str(lab.kubeconfig_for(role, "default"))}
