"""Deploys the new provisioner."""

from migrator.cluster.client import Cluster
from migrator.migration.context import Run
from migrator.migration.prepare.helm import install_release
from migrator.model import kinds
from migrator.model.errors import BlockedError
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
from migrator.model.plan import Install
from migrator.provisioners.destination import POD_SECURITY_LABEL
from migrator.workloads.managers import helm_release_of
from migrator.workloads.pods import is_ready, trouble_of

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


def _require_admission(run: Run, namespace: str) -> None:
    """Otherwise the refusal would show only as a pod that never comes."""
    level = labels_of(run.cluster.require(kinds.NAMESPACE.ref(namespace))).get(POD_SECURITY_LABEL)
    needed = run.destination.namespace_labels()[POD_SECURITY_LABEL]
    if level not in (None, needed, "privileged"):
        raise BlockedError(
            f"Namespace {namespace} enforces the Pod Security level {level}, and the pods of "
            f"--to {run.destination.name} need {needed}.",
            f"Run `kubectl label --overwrite ns {namespace} {POD_SECURITY_LABEL}={needed}`.",
        )


def _wait_until_running(run: Run, manifest: Obj) -> None:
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
        return f"it has no pod ({cause})" if cause else "it has no pod yet"

    run.waiter.until(
        f"{ref} to run",
        obstacle,
        f"See `kubectl -n {ref.namespace} describe pods`. For an image that cannot be pulled: "
        "--registry, --image or --image-pull-secret.",
    )
