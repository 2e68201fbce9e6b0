"""nfs-ganesha-server-and-external-provisioner: an NFS server in a pod, on one backing claim."""

import re
from collections.abc import Iterator, Sequence

from migrator.model.errors import UsageError
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.model.images import image_for
from migrator.model.kinds import NODE, PV, STORAGE_CLASS
from migrator.model.objects import Obj, Ref, dig
from migrator.model.options import Options
from migrator.model.placement import place_workloads, placed
from migrator.model.plan import Deletion, Install, Volume
from migrator.model.snapshot import Snapshot
from migrator.model.storage import class_of, folder_of, nfs_version_of
from migrator.model.units import count, format_bytes, parse_quantity
from migrator.provisioners.destination import (
    Destination,
    HelmRelease,
    image_values,
    instance_name,
    kept_on_delete,
    pull_secrets,
)
from migrator.provisioners.rendering import render_manifests
from migrator.routes import Does

IMAGE = "registry.k8s.io/sig-storage/nfs-provisioner:v4.0.8"
_CHARTS = "https://kubernetes-sigs.github.io/nfs-ganesha-server-and-external-provisioner/"
_EXPORT = "/export"
# It refuses to provision unless its Service has exactly these, each on TCP and UDP.
_PORTS = {
    "nfs": 2049,
    "nlockmgr": 32803,
    "mountd": 20048,
    "rquotad": 875,
    "rpcbind": 111,
    "statd": 662,
}

CANNOT_ARCHIVE = Code(
    "ganesha-cannot-archive", "error", "Ganesha deletes what was archived before.", True
)
BACKING_UNKNOWN = Code("ganesha-backing-missing", "error", "The backing class is not there.", True)
BACKING_SMALL = Code("ganesha-backing-small", "error", "The volumes would not fit.", True)
NEW_CLIENT = Code(
    "ganesha-new-client", "error", "A node's kernel gets I/O errors from this Ganesha.", True
)
SINGLE_SERVER = Code("ganesha-single-server", "info", "All volumes will hang on one pod.")


class Ganesha(Destination):
    has_own_storage = True
    known_parameters = ("gid",)
    is_privileged = True

    def install(self, export: Folder, mount_options: list[str], options: Options) -> Install:
        # One server takes every export's volumes; each class keeps its own mount options.
        root = Folder.at(options.dest_provisioner or "", _EXPORT)
        name = instance_name("nfs-ganesha", root, [], options)
        return Install(
            name=name,
            namespace=options.install_namespace,
            provisioner=options.dest_provisioner or f"k8s-sigs.io/{name}",
            server=f"{name}.{options.install_namespace}.svc",
            path=_EXPORT,
        )

    def manifests(self, install: Install, options: Options, version: str | None) -> list[Obj]:
        manifests = render_manifests(
            "ganesha/server.yaml.j2",
            install=install,
            image=image_for("provisioner", IMAGE, options),
            pull_secrets=pull_secrets(options),
            backing_class=options.backing_class,
            backing_size=options.backing_size,
            ports=[
                {"name": f"{name}-{protocol.lower()}", "port": port, "protocol": protocol}
                for name, port in _PORTS.items()
                for protocol in ("TCP", "UDP")
            ],
        )
        return place_workloads(manifests, options)

    def helm_release(self, install: Install, options: Options, version: str | None) -> HelmRelease:
        values = {
            "fullnameOverride": install.name,
            "image": image_values(image_for("provisioner", IMAGE, options)),
            "imagePullSecrets": pull_secrets(options),
            "persistence": {
                "enabled": True,
                "storageClass": options.backing_class,
                "size": options.backing_size,
            },
            "storageClass": {"create": False, "provisionerName": install.provisioner},
            "extraArgs": {"device-based-fsids": False},
        } | placed({}, options)
        if priority := values.pop("priorityClassName", None):
            values["priorityClass"] = {"name": priority}
        chart = "nfs-server-provisioner"
        return HelmRelease(install.name, install.namespace, chart, _CHARTS, "1.8.0", values)

    def class_parameters(
        self, install: Install, deletion: Deletion, kept: dict[str, str], version: str | None = None
    ) -> dict[str, str]:
        return {key: value for key, value in kept.items() if key.lower() in self.known_parameters}

    def volume_folder(self, install: Install, pv: Obj) -> Folder | None:
        """Each volume is an export of its own; the folder above them cannot be mounted."""
        folder = folder_of(pv["spec"])
        return Folder.at(folder.server, folder.path, folder.path) if folder else None

    def check_options(self, options: Options) -> None:
        if options.mover != "job":
            raise UsageError(
                "--to ganesha is a server in a pod, which has no SSH.",
                "Leave --mover out, or use --mover job.",
            )
        if options.nfs_server or options.nfs_path:
            raise UsageError(
                "--to ganesha is a server of its own, so --nfs-server and --nfs-path cannot apply.",
                "Leave them out, or use --to subdir or --to csi for that export.",
            )
        if options.install != "none" and not (options.backing_class and options.backing_size):
            raise UsageError(
                "--to ganesha keeps every volume on one claim, which must outlive its pod.",
                "Add --backing-class (block or local storage, not NFS) and --backing-size.",
            )

    def check_plan(
        self, snapshot: Snapshot, options: Options, volumes: Sequence[Volume]
    ) -> list[Finding]:
        name = self.install(Folder.at("", _EXPORT), [], options).provisioner
        findings = list(_check_clients(snapshot, volumes))
        if kept := kept_on_delete(volumes):
            message = (
                "Ganesha cannot archive, so deleting a claim would destroy its files. Today they "
                f"are kept for {count(len(kept), 'volume')}, such as {kept[0].claim}."
            )
            fix = f"Use --to subdir, or allow it with --accept {CANNOT_ARCHIVE.name}."
            findings.append(CANNOT_ARCHIVE.at(name, message, fix))
        if options.install != "none":
            findings += _check_backing(snapshot, options)
            # The Job mover measures only at preflight, which asks again.
            moving = [volume for volume in volumes if volume.does(Does.PROVISION)]
            findings += self.check_room(options, 0, moving)
            message = (
                "Its PVs will name its Service's cluster IP, and all stall while its pod is down."
            )
            fix = f"Never delete its Service or its claim in {options.install_namespace}."
            findings.append(SINGLE_SERVER.at(name, message, fix))
        return findings

    def check_room(self, options: Options, data_bytes: int, due: Sequence[Volume]) -> list[Finding]:
        # It refuses a claim that asks for more than is free at that moment.
        largest = max((parse_quantity(volume.capacity or 0) for volume in due), default=0)
        if (
            options.install == "none"
            or parse_quantity(options.backing_size) >= data_bytes + largest
        ):
            return []
        data = format_bytes(data_bytes) if data_bytes else "not counted yet"
        return [
            BACKING_SMALL.at(
                STORAGE_CLASS.ref(options.backing_class or ""),
                f"--backing-size {options.backing_size} must hold the data ({data}) and still "
                f"have the size of the largest claim to come free ({format_bytes(largest)}).",
                "Plan again with a larger --backing-size.",
            )
        ]


def _check_backing(snapshot: Snapshot, options: Options) -> Iterator[Finding]:
    ref = STORAGE_CLASS.ref(options.backing_class or "")
    backing = snapshot.get(ref)
    pvs = [pv for pv in snapshot.all(PV) if class_of(pv) == ref.name]
    provisioner = backing.get("provisioner", "").lower() if backing else ""
    if "nfs" in provisioner or "efs." in provisioner or any(folder_of(pv["spec"]) for pv in pvs):
        raise UsageError(
            f"{ref} is NFS, and Ganesha can serve only a local file system.",
            "Give another --backing-class. To stay on this NFS server, use --to subdir.",
        )
    if not backing and not pvs:
        yield BACKING_UNKNOWN.at(ref, "It does not exist.", "See `kubectl get storageclass`.")


def _check_clients(snapshot: Snapshot, volumes: Sequence[Volume]) -> Iterator[Finding]:
    """Over NFS 4.1 and later, Linux 6.19 asks for directory delegations. Before 9.11, Ganesha fails
    the whole request that has one."""

    def kernel_of(node: Obj) -> tuple[int, ...]:
        release = dig(node, "status", "nodeInfo", "kernelVersion", default="")
        is_linux = dig(node, "status", "nodeInfo", "operatingSystem", default="linux") == "linux"
        return tuple(map(int, re.findall(r"\d+", release)[:2])) if is_linux else ()

    protocols = (nfs_version_of(v.mount_options) for v in volumes if v.does(Does.PROVISION))
    node = next((node for node in snapshot.all(NODE) if kernel_of(node) >= (6, 19)), None)
    if node and any(protocol > 4.0 for protocol in protocols):
        yield NEW_CLIENT.at(
            Ref.of(node),
            "Its kernel asks for directory delegations, which this Ganesha answers in a way that "
            "apps see as `Remote I/O error`.",
            "Add --mount-option vers=4.0. Or boot the nodes with nfsv4.directory_delegations=N, "
            f"and add --accept {NEW_CLIENT.name}.",
        )
