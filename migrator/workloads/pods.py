"""What a pod, or a template of one, mounts."""

from collections.abc import Iterator

from migrator.model.folders import Folder, FolderIndex
from migrator.model.kinds import POD
from migrator.model.objects import (
    Kind,
    Obj,
    dig,
    has_condition,
    is_custom,
    is_terminating,
    name_of,
    namespace_of,
    phase_of,
)
from migrator.model.storage import folder_of

_TEMPLATE_PATHS = (
    ("spec", "template", "spec"),
    ("spec", "jobTemplate", "spec", "template", "spec"),
    ("spec", "jobTargetRef", "template", "spec"),
)
_SHAPES: tuple[tuple[str, str, type, Obj | None], ...] = (
    ("persistentVolumeClaim", "claimName", str, None),
    ("nfs", "server", str, None),
    ("nfs", "path", str, None),
    ("csi", "driver", str, None),
    ("csi", "volumeAttributes", dict, {}),
    ("flexVolume", "driver", str, None),
    ("flexVolume", "options", dict, {}),
)


def pod_spec_of(obj: Obj) -> Obj:
    """Empty for an object that describes no pod."""
    path = path_to_pod_spec(obj)
    return dig(obj, *path) if path else {}


def path_to_pod_spec(obj: Obj) -> tuple[str, ...]:
    paths = [("spec",)] if Kind.of(obj) == POD else _TEMPLATE_PATHS
    return next((path for path in paths if isinstance(dig(obj, *path), dict)), ())


def pod_specs_in(obj: Obj) -> dict[tuple[str, ...], Obj]:
    """By path: all that lists volumes as a pod does. A custom resource may have it anywhere."""
    if not is_custom(Kind.of(obj)):
        path = path_to_pod_spec(obj)
        return {path: dig(obj, *path)} if path else {}
    found = {}
    due: list[tuple[tuple[str, ...], object]] = [(("spec",), obj.get("spec"))]
    while due:
        path, value = due.pop()
        if isinstance(value, dict):
            if _objects_in(value.get("volumes")):
                found[path] = value
            due += [((*path, key), inner) for key, inner in value.items()]
        elif isinstance(value, list):
            due += [((*path, str(index)), inner) for index, inner in enumerate(value)]
    return found


def volumes_in(obj: Obj) -> list[Obj]:
    volumes = [volume for spec in pod_specs_in(obj).values() for volume in volumes_of(spec)]
    return list(filter(_is_like_a_pods, volumes)) if is_custom(Kind.of(obj)) else volumes


def _is_like_a_pods(volume: Obj) -> bool:
    """A custom kind may use the names of a pod's volume sources for things of its own."""
    return all(
        isinstance(dig(volume, source, key, default=absent), expected)
        for source, key, expected, absent in _SHAPES
        if volume.get(source)
    )


def volumes_of(pod_spec: Obj) -> list[Obj]:
    return _objects_in(pod_spec.get("volumes"))


def _objects_in(value: object) -> list[Obj]:
    """A custom kind may give a familiar key any shape."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def claim_names_in(obj: Obj) -> Iterator[str]:
    for volume in volumes_in(obj):
        if name := dig(volume, "persistentVolumeClaim", "claimName"):
            yield name


def inline_folders_in(obj: Obj) -> Iterator[Folder]:
    return filter(None, map(folder_of, volumes_in(obj)))


def is_read_only(obj: Obj, volume: Obj) -> bool:
    """Whether no container can write to this volume of the object."""
    if any(dig(volume, source, "readOnly") for source in ("nfs", "csi", "persistentVolumeClaim")):
        return True
    mounts = [
        mount
        for spec in pod_specs_in(obj).values()
        if volume in volumes_of(spec)
        for key in ("initContainers", "containers", "ephemeralContainers")
        for container in _objects_in(spec.get(key))
        for mount in _objects_in(container.get("volumeMounts"))
        if mount.get("name") == volume.get("name")
    ]
    return bool(mounts) and all(mount.get("readOnly") for mount in mounts)


def uses_inline(obj: Obj, folders: FolderIndex[str]) -> bool:
    """One that only reads a folder above them, as a backup does, does not."""
    return any(
        any(folders.at_or_around(f) if is_read_only(obj, volume) else folders.overlapping(f))
        for volume in volumes_in(obj)
        if (f := folder_of(volume))
    )


def claim_templates_in(obj: Obj) -> list[Obj]:
    return _objects_in(dig(obj, "spec", "volumeClaimTemplates"))


def claim_prefixes_in(obj: Obj) -> dict[str, Obj]:
    """Each claim template, by the `namespace/name` that its claims have before their ordinal."""
    return {
        f"{namespace_of(obj)}/{dig(template, 'metadata', 'name')}-{name_of(obj)}": template
        for template in claim_templates_in(obj)
    }


def mounts_something(obj: Obj) -> bool:
    return any(claim_names_in(obj)) or any(inline_folders_in(obj)) or any(claim_templates_in(obj))


def is_finished(pod: Obj) -> bool:
    """Whether it will never run a container again."""
    return phase_of(pod) in ("Succeeded", "Failed")


def is_ready(pod: Obj) -> bool:
    return has_condition(pod, "Ready") and not is_terminating(pod)


def trouble_of(pod: Obj) -> str:
    """Why a pod is not Ready, or not yet gone, in a few words."""
    node = dig(pod, "spec", "nodeName")
    if is_terminating(pod):
        held = pod["metadata"].get("finalizers")
        return f"is terminating on node {node}" + (f", held by {', '.join(held)}" if held else "")
    for key in ("initContainerStatuses", "containerStatuses"):
        for status in dig(pod, "status", key, default=[]):
            if reason := dig(status, "state", "waiting", "reason"):
                return f"is in {reason} on node {node}"
    return f"is {phase_of(pod)} on node {node}" if node else "is not scheduled"
