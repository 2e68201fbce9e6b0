"""Which folders csi-driver-nfs would give which mode.

Its controller mounts the export's root as a node mounts a volume, chmod included.
"""

import re
from collections.abc import Iterator, Sequence

from migrator.model.findings import Code, Finding
from migrator.model.kinds import STORAGE_CLASS
from migrator.model.objects import Obj, Ref, dig
from migrator.model.options import Options
from migrator.model.plan import Volume
from migrator.model.snapshot import Snapshot
from migrator.model.storage import NFS_CSI_DRIVER
from migrator.provisioners.csi_checks import DRIVER, driver_containers
from migrator.provisioners.csi_releases import release_for, takes_modes_from_class

EXPORT_MODE = Code(
    "csi-export-mode", "error", "The driver would change the mode of the export's root.", True
)
FOLDER_MODE = Code(
    "csi-folder-mode", "warning", "The driver's folders get another mode than before."
)

_FLAG = re.compile(r"-mount-permissions[= ](\w+)")


def check_modes(snapshot: Snapshot, options: Options, volumes: Sequence[Volume]) -> list[Finding]:
    names = sorted({volume.storage_class for volume in volumes if volume.provisioner})
    classes = [snapshot.get(STORAGE_CLASS.ref(name)) for name in names] or [None]
    return [finding for old in classes for finding in _check_class(snapshot, options, old)]


def _check_class(snapshot: Snapshot, options: Options, old: Obj | None) -> list[Finding]:
    """A class of the driver keeps its parameters, and has had the driver's modes all along."""
    release = release_for(snapshot.identity.version)
    is_of_the_driver = dig(old, "provisioner") == NFS_CSI_DRIVER
    kept = _lowered(dig(old, "parameters", default={})) if is_of_the_driver else {}
    given = kept | _lowered(options.class_parameter)
    mode = given.get("mountpermissions", "0777" if release.modes_from_class else "0")
    if options.install == "none":
        controllers = list(driver_containers(snapshot, beside="provisioner"))
        images = [container["image"] for container in controllers]
    else:
        controllers, images = [], [release.images(options)["driver"]]
    versions = [image for image in images if ":v" in image] or [release.tags["driver"]]
    if flag := next(filter(_is_a_mode, map(_flag_of, controllers)), None):
        cause = f"Its controller runs with --mount-permissions={flag}"
        return [_changes_the_export(cause, "Set that flag to 0")]
    if all(map(takes_modes_from_class, versions)):
        return [_about_the_old_driver(mode), *_classes_left_without_a_mode(snapshot, options)]
    if _is_a_mode(mode):
        cause = f"The class has mountPermissions={mode}"
        return [_changes_the_export(cause, "Plan with --class-parameter mountPermissions=0")]
    if is_of_the_driver and not _is_a_mode(kept.get("mountpermissions", "0")):
        return []
    if options.install != "manifests":
        return [
            FOLDER_MODE.at(
                DRIVER,
                "The folders of future claims, and of the route empty, get mode 0755, not 0777 as "
                "before, so that only root and the pod's fsGroup can write there.",
                "Use --install manifests, which keeps 0777.",
            )
        ]
    pattern = given.get("subdir") or dig(old, "parameters", "pathPattern", default="")
    if "/" not in pattern.strip("/"):
        return []
    return [
        FOLDER_MODE.at(
            DRIVER,
            f"With the pattern {pattern}, the folders above a volume's own get mode 0777 too, "
            "where the driver makes them.",
            "Make them beforehand, or give a subDir with no slash.",
        )
    ]


def _changes_the_export(cause: str, fix: str) -> Finding:
    return EXPORT_MODE.at(
        DRIVER,
        f"{cause}, so the driver sets that as the mode of the export's root. Where root squash "
        "forbids it, provisioning fails.",
        f"{fix}, or allow it with --accept {EXPORT_MODE.name}.",
    )


def _about_the_old_driver(mode: str) -> Finding:
    if not _is_a_mode(mode):
        return FOLDER_MODE.at(
            DRIVER,
            "Without mountPermissions, a driver before v4.2 makes new folders with mode 000.",
            "Upgrade the driver, or plan with --class-parameter mountPermissions=0777.",
        )
    return FOLDER_MODE.at(
        DRIVER,
        f"A driver before v4.2 needs mountPermissions={mode} in the class. A later one would give "
        "that mode to the export's root, and to each new PV's top folder at every mount.",
        "When you upgrade the driver, re-create the class without it. For an app that needs its "
        "own mode there, such as PostgreSQL, use --route repoint or --to subdir.",
    )


def _classes_left_without_a_mode(snapshot: Snapshot, options: Options) -> Iterator[Finding]:
    """They went by the flag of the install that this plan replaces."""
    for found in snapshot.all(STORAGE_CLASS) if options.install == "manifests" else []:
        has_mode = "mountpermissions" in _lowered(found.get("parameters") or {})
        if found.get("provisioner") == NFS_CSI_DRIVER and not has_mode:
            yield FOLDER_MODE.at(
                Ref.of(found),
                "Once this plan has deployed the driver, this class's new folders get mode 000.",
                'Re-create the StorageClass with the parameter `mountPermissions: "0777"`.',
            )


def _flag_of(container: Obj) -> str:
    words = " ".join(map(str, [*(container.get("command") or []), *(container.get("args") or [])]))
    default = "0777" if takes_modes_from_class(container["image"]) else "0"
    return str([default, *_FLAG.findall(words)][-1])


def _is_a_mode(text: str) -> bool:
    return bool(text.strip("0"))


def _lowered(parameters: dict[str, str]) -> dict[str, str]:
    return {key.lower(): value for key, value in parameters.items()}
