"""Deploys the new provisioner."""

from migrator.cluster.client import Cluster
from migrator.cluster.scheduling import refuse_if_unplaceable
from migrator.migration.context import Run
from migrator.migration.prepare.helm import install_release
from migrator.model import kinds
from migrator.model.errors import BlockedError, MigrateError
from migrator.model.objects import (
    Kind,
    Obj,
    Ref,
    dig,
    has_condition,
    is_terminating,
    labels_of,
    name_of,
    namespace_manifest,
)
from migrator.model.placement import scc_command
from migrator.model.plan import Install
from migrator.model.well_known import FIELD_MANAGER
from migrator.provisioners.destination import POD_SECURITY_LABEL
from migrator.workloads.managers import helm_release_of
from migrator.workloads.pods import is_ready, pod_spec_of, trouble_of

_RUNNING_KINDS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)


def ensure_namespace(cluster: Cluster, name: str, labels: dict[str, str]) -> None:
    """One that exists is the operator's, and keeps its labels."""
    if not cluster.get(kinds.NAMESPACE.ref(name)):
        cluster.create(namespace_manifest(name, labels))


def deploy(run: Run, install: Install) -> None:
    ensure_namespace(run.cluster, install.namespace, run.destination.namespace_labels())
    _require_admission(run, install.namespace)
    version = run.cluster.identity.version
    if run.options.install == "helm":
        release = run.destination.helm_release(install, run.options, version)
        install_release(release, run.options.chart, run.cluster, run.waiter)
        made = [
            obj
            for kind in _RUNNING_KINDS
            for obj in run.cluster.items(kind, release.namespace)
            if helm_release_of(obj) == f"{release.namespace}/{release.name}"
        ]
    else:
        manifests = run.destination.manifests(install, run.options, version)
        made = [run.cluster.ensure(manifest) for manifest in manifests]
    for obj in made:
        if Kind.of(obj) in _RUNNING_KINDS:
            _wait_until_running(run, obj)


def why_not_admitted(run: Run, namespace: Obj) -> tuple[str, str] | None:
    """With the fix. Otherwise the refusal would show only as a pod that never comes."""
    if not _is_too_strict(run, namespace) or _is_own_level(namespace):
        return None
    name, needed = name_of(namespace), run.destination.namespace_labels()[POD_SECURITY_LABEL]
    return (
        f"Namespace {name} enforces the Pod Security level "
        f"{labels_of(namespace)[POD_SECURITY_LABEL]}, and the pods of --to {run.destination.name} "
        f"need {needed}.",
        f"Run `kubectl label --overwrite ns {name} {POD_SECURITY_LABEL}={needed}`.",
    )


def _is_too_strict(run: Run, namespace: Obj) -> bool:
    needed = run.destination.namespace_labels()[POD_SECURITY_LABEL]
    return labels_of(namespace).get(POD_SECURITY_LABEL) not in (None, needed, "privileged")


def _is_own_level(namespace: Obj) -> bool:
    """Whether migrate set it, and nobody has changed it since."""
    return any(
        entry.get("manager") == FIELD_MANAGER
        and f"f:{POD_SECURITY_LABEL}"
        in dig(entry, "fieldsV1", "f:metadata", "f:labels", default={})
        for entry in dig(namespace, "metadata", "managedFields", default=[])
    )


def _require_admission(run: Run, name: str) -> None:
    namespace = run.cluster.require(kinds.NAMESPACE.ref(name))
    if obstacle := why_not_admitted(run, namespace):
        raise BlockedError(*obstacle)
    if _is_too_strict(run, namespace):
        labels = run.destination.namespace_labels()
        run.reporter.note("prepare", f"Namespace {name} now enforces {labels[POD_SECURITY_LABEL]}.")
        run.cluster.patch(Ref.of(namespace), {"metadata": {"labels": labels}})


def _wait_until_running(run: Run, manifest: Obj) -> None:
    # A refusal from before this command may have been dealt with, and not yet been tried again.
    is_retried = bool(dig(manifest, "status", "conditions"))
    ref = Ref.of(manifest)
    selector = ",".join(
        f"{k}={v}" for k, v in dig(manifest, "spec", "selector", "matchLabels").items()
    )

    def on_dead_node(pod: Obj) -> bool:
        node = run.view().snapshot.get(kinds.NODE.ref(dig(pod, "spec", "nodeName", default="")))
        return node is not None and not has_condition(node, "Ready")

    def obstacle() -> str | None:
        found = run.cluster.items(kinds.POD, ref.namespace, labels=selector)
        pods = [pod for pod in found if not is_terminating(pod) and not on_dead_node(pod)]
        if late := next((pod for pod in pods if not is_ready(pod)), None):
            refuse_if_unplaceable(run.cluster, late)
            warning = run.cluster.last_warning(late)
            return f"pod {name_of(late)} {trouble_of(late)}" + (f" ({warning})" if warning else "")
        if pods:
            return None
        live = run.cluster.require(ref)
        refusals = [
            c.get("message")
            for c in dig(live, "status", "conditions", default=[])
            if c["type"] == "ReplicaFailure"
        ]
        cause = next(iter(refusals), None) or run.cluster.last_warning(live)
        if cause and "security context constraint" in cause and not is_retried:
            account = pod_spec_of(live).get("serviceAccountName", "default")
            raise MigrateError(
                f"OpenShift refuses the pods of {ref}: {cause[:300]}",
                f"Run `{scc_command(account, ref.namespace, run.destination.scc)}`, then repeat "
                "this command.",
            )
        return f"it has no pod ({cause})" if cause else "it has no pod yet"

    run.waiter.until(
        f"{ref} to run",
        obstacle,
        f"See `kubectl -n {ref.namespace} describe pods`. For an image that cannot be pulled: "
        "--registry, --image or --image-pull-secret.",
    )
