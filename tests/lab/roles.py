"""Logins that hold the shipped roles and nothing more."""

from tests.lab.scenes import RBAC, manifest

STATE_NAMESPACE = "nfs-migrator"


def shipped_logins(lab):
    """The environments of one login that may only plan, and one that may apply."""
    for item in lab.migrate("manifests", "--rbac", "-o", "json").json["items"]:
        lab.api.apply(item)
    return _login(lab, "nfs-migrator-plan"), _login(lab, "nfs-migrator-apply")


def _login(lab, role):
    lab.api.create(manifest("v1", "ServiceAccount", role, "default"))
    subjects = [{"kind": "ServiceAccount", "name": role, "namespace": "default"}]
    for kind, namespace in (("ClusterRole", None), ("Role", STATE_NAMESPACE)):
        reference = {"apiGroup": RBAC, "kind": kind, "name": role}
        binding = manifest(f"{RBAC}/v1", f"{kind}Binding", role, namespace)
        lab.api.create(binding | {"roleRef": reference, "subjects": subjects})
    return {"KUBECONFIG": str(lab.kubeconfig_for(role, "default"))}
