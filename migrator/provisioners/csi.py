"""csi-driver-nfs: one driver for the whole cluster, whatever the exports."""

from collections.abc import Sequence

from migrator.model.errors import BlockedError, UsageError
from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.objects import Obj
from migrator.model.options import Options
from migrator.model.placement import limits_system_priorities, place_workloads, placed
from migrator.model.plan import Deletion, Install, Volume
from migrator.model.snapshot import Snapshot
from migrator.model.storage import NFS_CSI_DRIVER
from migrator.provisioners import csi_checks, csi_modes
from migrator.provisioners.csi_releases import IMAGES, release_for
from migrator.provisioners.destination import (
    Destination,
    HelmRelease,
    image_values,
    instance_name,
    pull_secrets,
)
from migrator.provisioners.folder_patterns import SUB_DIR
from migrator.provisioners.rendering import render_manifests
from migrator.workloads.consumers import Workload

_CHARTS = "https://raw.githubusercontent.com/kubernetes-csi/csi-driver-nfs/master/charts"
_SECRET_NAME = "csi.storage.k8s.io/provisioner-secret-name"
_LEGACY_FOLDER = "${pvc.metadata.namespace}-${pvc.metadata.name}-${pv.metadata.name}"
_PATH_TOKENS = {"${.PVC.namespace}": SUB_DIR.namespace, "${.PVC.name}": SUB_DIR.claim}


class Csi(Destination):
    folder_parameters = ("subdir",)
    images = tuple(IMAGES)
    known_parameters = (
        "subDir",
        "onDelete",
        "mountPermissions",
        _SECRET_NAME,
        "csi.storage.k8s.io/provisioner-secret-namespace",
    )
    default_provisioner = NFS_CSI_DRIVER
    is_privileged = True

    def install(self, export: Folder, mount_options: list[str], options: Options) -> Install:
        if "#" in export.path:
            raise UsageError(
                f"csi-driver-nfs would delete the wrong folder on {export}: it splits paths at #.",
                "Choose another --nfs-path, or use --to subdir.",
            )
        return Install(
            name=instance_name("nfs-csi", export, mount_options, options),
            namespace=options.install_namespace,
            provisioner=NFS_CSI_DRIVER,
            server=export.server,
            path=export.path,
            mount_options=mount_options,
        )

    def manifests(self, install: Install, options: Options, version: str | None) -> list[Obj]:
        release = release_for(version)
        values = {
            "namespace": install.namespace,
            "labels": {"app.kubernetes.io/name": "csi-driver-nfs"},
            "owner": {csi_checks.INSTALLED_IN: install.namespace},
            "images": release.images(options),
            "health_flag": release.health_flag,
            "modes_from_class": release.modes_from_class,
            "sidecar_flags": release.sidecar_flags,
            "secret_name": options.class_parameter.get(_SECRET_NAME),
            "pull_secrets": pull_secrets(options),
            "is_critical": not limits_system_priorities(version, install.namespace),
            "fs_group_policy": "None" if options.ignore_fs_group else "File",
        }
        parts = ("driver", "controller", "node")
        made = [obj for part in parts for obj in render_manifests(f"csi/{part}.yaml.j2", **values)]
        return place_workloads(made, options)

    def helm_release(self, install: Install, options: Options, version: str | None) -> HelmRelease:
        release = release_for(version)
        images = release.images(options)
        plain = (
            {"priorityClassName": ""}
            if limits_system_priorities(version, install.namespace)
            else {}
        )
        values: Obj = {
            "image": {IMAGES[name][1]: image_values(image) for name, image in images.items()},
            "imagePullSecrets": pull_secrets(options),
            "driver": {"mountPermissions": 0},
            "controller": {"enableSnapshotter": False} | plain | placed({}, options),
            "feature": {"enableFSGroupPolicy": not options.ignore_fs_group},
            "storageClass": {"create": False},
        } | ({"node": plain} if plain else {})
        name, chart = csi_checks.RELEASE, "csi-driver-nfs"
        return HelmRelease(name, install.namespace, chart, _CHARTS, release.chart_version, values)

    def class_parameters(
        self, install: Install, deletion: Deletion, kept: dict[str, str], version: str | None = None
    ) -> dict[str, str]:
        given = {key.lower(): value for key, value in kept.items()}
        parameters = {
            "server": install.server,
            "share": install.path,
            "subDir": _translated(given.get("pathpattern", "")) or _LEGACY_FOLDER,
        }
        if release_for(version).archives:
            parameters["onDelete"] = deletion
        known = (key for key in self.known_parameters if key.lower() in given)
        parameters |= self.required_parameters(version)
        return parameters | {key: given[key.lower()] for key in known}

    def required_parameters(self, version: str | None) -> dict[str, str]:
        return {"mountPermissions": "0777"} if release_for(version).modes_from_class else {}

    def why_no_repoint(self, install: Install, folder: Folder) -> str | None:
        # The driver deletes what the handle names: with no third field, the whole share.
        if folder.relative == ".":
            return "its folder is the export's root, all of which the driver would delete"
        if "#" in f"{folder.server}{folder.path}":
            return "its path holds a #, at which the driver would cut it short when it deletes"
        return None

    def static_source(self, folder: Folder, pv_name: str, deletion: Deletion) -> Obj:
        if folder.relative == "." or "#" in str(folder):
            raise BlockedError(f"No CSI handle can name {folder} safely.", "Use --route copy.")
        on_delete = "" if deletion == "delete" else deletion
        handle = (folder.server, folder.export.strip("/"), folder.relative, pv_name, on_delete)
        attributes = {
            "server": folder.server,
            "share": folder.export,
            "subdir": folder.relative,
            # Some installations change a volume's mode at every mount unless told not to.
            "mountPermissions": "0",
        }
        source = {"volumeHandle": "#".join(handle), "volumeAttributes": attributes}
        return {"csi": {"driver": NFS_CSI_DRIVER} | source}

    def check_options(self, options: Options) -> None:
        if options.dest_provisioner not in (None, NFS_CSI_DRIVER):
            raise UsageError(
                f"--to csi is the driver {NFS_CSI_DRIVER}, not {options.dest_provisioner}.",
                "Leave --dest-provisioner out. For a provisioner that makes plain nfs PVs, use "
                "--to subdir --install none.",
            )
        for pattern in _given_sub_dirs(options):
            SUB_DIR.require_usable(pattern)

    def check_plan(
        self, snapshot: Snapshot, options: Options, volumes: Sequence[Volume]
    ) -> list[Finding]:
        csi_checks.refuse_impossible_install(snapshot, options)
        doubts = [doubt for given in _given_sub_dirs(options) for doubt in SUB_DIR.doubts(given)]
        modes = csi_modes.check_modes(snapshot, options, volumes)
        return [*csi_checks.check_driver(snapshot, options, volumes), *modes, *doubts]

    def check_app(
        self,
        snapshot: Snapshot,
        options: Options,
        volumes: Sequence[Volume],
        workloads: list[Workload],
    ) -> list[Finding]:
        pod_specs = {workload.name: workload.pod_spec for workload in workloads}
        return list(csi_checks.check_fs_group(snapshot, options, volumes, pod_specs))


def _translated(path_pattern: str) -> str | None:
    """A subdir pathPattern as a subDir. The driver has no tokens for labels and annotations."""
    for token, equivalent in _PATH_TOKENS.items():
        path_pattern = path_pattern.replace(token, equivalent)
    is_whole = "${.PVC" not in path_pattern
    return path_pattern if is_whole and SUB_DIR.is_usable(path_pattern) else None


def _given_sub_dirs(options: Options) -> list[str]:
    return [value for key, value in options.class_parameter.items() if key.lower() == "subdir"]
