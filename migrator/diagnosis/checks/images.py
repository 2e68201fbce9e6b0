"""Images that a node cannot pull, for provisioners and for pods that mount claims."""

from collections.abc import Iterator

from migrator.diagnosis.observed import Observed, container_statuses
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, dig, name_of
from migrator.workloads.pods import claim_names_in

IMAGE_PULL = Code("image-pull", "error", "A provisioner's image cannot be pulled.")
WORKLOAD_IMAGE = Code(
    "workload-image-pull", "warning", "A pod that mounts a claim cannot pull its image."
)

_FAULTS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CSI_IMAGE = "/nfsplugin"
_FIX = (
    "Check the name and tag. If the nodes cannot reach that registry, copy the image to one that "
    "they can and set it there, with a pull secret if it needs one."
)


def pull_failure(pod: Obj) -> Obj | None:
    """The status of a container that waits for its image."""
    statuses = container_statuses(pod)
    return next((s for s in statuses if dig(s, "state", "waiting", "reason") in _FAULTS), None)


def check(observed: Observed) -> Iterator[Finding]:
    provisioners = {Ref.of(host) for hosts in observed.hosts.values() for host in hosts}
    provisioners |= {
        Ref.of(found.obj)
        for found in observed.view.provisioners.instances
        if found.lineage != "legacy"
    }
    for pod in observed.all(kinds.POD):
        if not (status := pull_failure(pod)):
            continue
        host, image = Ref.of(observed.outermost(pod)), str(status.get("image"))
        waiting = status["state"]["waiting"]
        evidence = f"pod {name_of(pod)}: {waiting.get('message') or waiting['reason']}"
        moved = " k8s.gcr.io has moved to registry.k8s.io." if "k8s.gcr.io/" in image else ""
        is_csi = any(_CSI_IMAGE in str(one.get("image")) for one in container_statuses(pod))
        if host in provisioners or is_csi:
            message = f"The provisioner cannot start: its image {image} cannot be pulled."
            yield IMAGE_PULL.at(host, message, _FIX + moved, evidence)
        elif any(claim_names_in(pod)):
            message = (
                f"Its image {image} cannot be pulled, so it stays down whatever its claims do."
            )
            yield WORKLOAD_IMAGE.at(host, message, _FIX + moved, evidence)
