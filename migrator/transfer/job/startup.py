"""Why a Job's pod has not started, and whether waiting could help."""

from migrator.cluster.client import Cluster
from migrator.cluster.scheduling import refuse_if_unplaceable
from migrator.model.errors import MigrateError, UnreachableError
from migrator.model.images import IMAGE_FAULTS
from migrator.model.kinds import EVENT
from migrator.model.objects import Obj, condition_of, dig, is_terminating, namespace_of, uid_of
from migrator.model.placement import scc_command

_MOUNT_ATTEMPTS = 3
_PASSING_REFUSALS = ("exceeded quota", "serviceaccount", "service account", "being terminated")


class PodRefusedError(MigrateError):
    """Admission, such as Pod Security, does not let the mover's pod exist."""


class MountError(UnreachableError):
    """A node cannot mount an export."""


def container_state(pod: Obj) -> Obj:
    statuses = dig(pod, "status", "containerStatuses", default=[])
    return next((status["state"] for status in statuses if status["name"] == "mover"), {})


def why_no_pod(cluster: Cluster, job: Obj) -> str:
    warning = cluster.last_warning(job)
    if not warning:
        return "it has no pod yet"
    refused = "forbidden" in warning or "denied" in warning
    if refused and not any(passing in warning for passing in _PASSING_REFUSALS):
        namespace = namespace_of(job)
        raise PodRefusedError(
            f"The cluster refuses the mover's pod in namespace {namespace}: {warning}",
            "It must run as root with an NFS volume, which Pod Security allows at `baseline`: "
            f"`kubectl label --overwrite ns {namespace} pod-security.kubernetes.io/enforce="
            "baseline`. Or plan with another --install-namespace."
            if "security context constraint" not in warning
            else f"Run `{scc_command('default', namespace)}`.",
        )
    return warning


def why_not_running(cluster: Cluster, pod: Obj, exports: str) -> str:
    waiting = container_state(pod).get("waiting", {})
    if waiting.get("reason") in IMAGE_FAULTS:
        raise MigrateError(
            f"The node cannot pull the mover's image {pod['spec']['containers'][0]['image']}: "
            f"{waiting.get('message', waiting['reason'])}",
            "Give --registry, --image mover=REF or --image-pull-secret.",
        )
    node = pod["spec"].get("nodeName")
    if not node:
        refuse_if_unplaceable(cluster, pod)
        return str(condition_of(pod, "PodScheduled").get("message") or "its pod has no node yet")
    about = f"involvedObject.uid={uid_of(pod)},type=Warning"
    warnings = list(cluster.items(EVENT, namespace_of(pod), fields=about))
    failures = [event for event in warnings if event.get("reason") == "FailedMount"]
    if sum(event.get("count") or 1 for event in failures) >= _MOUNT_ATTEMPTS:
        # The kubelet's message quotes the whole command first, and mount's own words last.
        said = " ".join(failures[-1]["message"].rpartition("Output:")[2].split())
        raise MountError(
            f"Node {node} cannot mount {exports}: {said}",
            "Check the address, the export's path and its list of clients, and that the node has "
            "an NFS client.",
        )
    if warnings:
        return " ".join(warnings[-1].get("message", "").split())
    return f"node {node} is mounting {exports} or pulling the image"


def why_ended(pod: Obj | None) -> str | None:
    if pod is None or is_terminating(pod):
        return "it was deleted or evicted"
    ended = container_state(pod).get("terminated") or pod["status"]
    if ended.get("reason") == "OOMKilled":
        return "it ran out of memory"
    return str(ended.get("message", "")) or None


def lacks_room(why_not_started: str) -> bool:
    """Another of the mover's own pods may be what is in the way."""
    signs = ("exceeded quota", "Too many", "Insufficient", "ReadWriteOncePod", "Multi-Attach")
    return any(words in why_not_started for words in signs)
