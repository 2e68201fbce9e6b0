"""nfs-subdir-external-provisioner: the legacy provisioner's direct successor."""

import json
import posixpath
import re
from collections.abc import Sequence

import yaml

from migrator.model.findings import Finding
from migrator.model.folders import Folder
from migrator.model.images import image_for
from migrator.model.objects import Obj
from migrator.model.options import Options
from migrator.model.placement import place_workloads, placed
from migrator.model.plan import Deletion, Install, Volume
from migrator.model.snapshot import Snapshot
from migrator.provisioners.destination import (
    Destination,
    HelmRelease,
    image_values,
    instance_name,
    pull_secrets,
)
from migrator.provisioners.folder_patterns import PATH_PATTERN
from migrator.provisioners.rendering import render_manifests

IMAGE = "registry.k8s.io/sig-storage/nfs-subdir-external-provisioner:v4.0.2"
_CHART = "nfs-subdir-external-provisioner"

_DELETION_PARAMETERS: dict[Deletion, dict[str, str]] = {
    "archive": {"archiveOnDelete": "true"},
    "delete": {"archiveOnDelete": "false"},
    "retain": {"onDelete": "retain"},
}


class Subdir(Destination):
    adopts = True
    folder_parameters = ("pathpattern",)

    def install(self, export: Folder, mount_options: list[str], options: Options) -> Install:
        name = instance_name("nfs-subdir", export, mount_options, options)
        return Install(
            name=name,
            namespace=options.install_namespace,
            provisioner=options.dest_provisioner or f"k8s-sigs.io/{name}",
            server=export.server,
            path=export.path,
            mount_options=mount_options,
        )

    def manifests(self, install: Install, options: Options, version: str | None) -> list[Obj]:
        manifests = render_manifests(
            "subdir/provisioner.yaml.j2",
            install=install,
            image=image_for("provisioner", IMAGE, options),
            pull_secrets=pull_secrets(options),
        )
        return place_workloads(manifests, options)

    def helm_release(self, install: Install, options: Options, version: str | None) -> HelmRelease:
        values = {
            "fullnameOverride": install.name,
            "image": image_values(image_for("provisioner", IMAGE, options)),
            "imagePullSecrets": pull_secrets(options),
            "nfs": {
                "server": _scalar(install.server),
                "path": _scalar(install.path),
                "mountOptions": [_scalar(option) for option in install.mount_options],
            },
            "storageClass": {"create": False, "provisionerName": install.provisioner},
        } | placed({}, options)
        repository = f"https://kubernetes-sigs.github.io/{_CHART}/"
        return HelmRelease(install.name, install.namespace, _CHART, repository, "4.0.18", values)

    def class_parameters(
        self, install: Install, deletion: Deletion, kept: dict[str, str], version: str | None = None
    ) -> dict[str, str]:
        return kept | _DELETION_PARAMETERS[deletion]

    def check_options(self, options: Options) -> None:
        if (pattern := options.class_parameter.get(PATH_PATTERN.parameter)) is not None:
            PATH_PATTERN.require_usable(pattern)

    def check_plan(
        self, snapshot: Snapshot, options: Options, volumes: Sequence[Volume]
    ) -> list[Finding]:
        pattern = options.class_parameter.get(PATH_PATTERN.parameter)
        return PATH_PATTERN.doubts(pattern) if pattern else []

    def why_no_repoint(self, install: Install, folder: Folder) -> str | None:
        # On delete it takes the last part of the PV's path and acts on that name under its root.
        if posixpath.dirname(folder.path) != install.path:
            return f"its folder is not directly under {install.root}"
        return None


def _scalar(text: str) -> str:
    """The chart writes these values into YAML without quotes."""
    is_plain = re.fullmatch(r"[\w/][\w./=-]*", text) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text)
