"""nfs-subdir-external-provisioner: the legacy provisioner's direct successor."""

import hashlib
import posixpath

from migrator.model.folders import Folder
from migrator.model.images import image_for
from migrator.model.objects import Obj
from migrator.model.options import Options
from migrator.model.plan import Deletion, Install
from migrator.provisioners.destination import Destination, HelmRelease
from migrator.provisioners.rendering import render_manifests

IMAGE = "registry.k8s.io/sig-storage/nfs-subdir-external-provisioner:v4.0.2"

_DELETION_PARAMETERS: dict[Deletion, dict[str, str]] = {
    "archive": {"archiveOnDelete": "true"},
    "delete": {"archiveOnDelete": "false"},
    "retain": {"onDelete": "retain"},
}


class Subdir(Destination):
    name = "subdir"
    adopts = True
    folder_parameters = ("pathpattern",)

    def install(self, export: Folder, mount_options: list[str], options: Options) -> Install:
        identity = f"{export} {options.install_namespace} {','.join(mount_options)}"
        name = f"nfs-subdir-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        return Install(
            name=name,
            namespace=options.install_namespace,
            provisioner=options.dest_provisioner or f"k8s-sigs.io/{name}",
            server=export.server,
            path=export.path,
            mount_options=mount_options,
        )

    def manifests(self, install: Install, options: Options, version: str | None) -> list[Obj]:
        return render_manifests(
            "subdir/provisioner.yaml.j2",
            install=install,
            image=image_for("provisioner", IMAGE, options),
            pull_secrets=[{"name": name} for name in options.image_pull_secret],
        )

    def helm_release(self, install: Install, options: Options, version: str | None) -> HelmRelease:
        raise NotImplementedError

    def class_parameters(
        self, install: Install, deletion: Deletion, kept: dict[str, str]
    ) -> dict[str, str]:
        return kept | _DELETION_PARAMETERS[deletion]

    def why_no_repoint(self, install: Install, folder: Folder) -> str | None:
        # On delete it takes the last part of the PV's path and acts on that name under its root.
        if posixpath.dirname(folder.path) != install.path:
            return f"its folder is not directly under {install.root}"
        return None
