"""`--to class` and `claim-classes`: a StorageClass that is there already, on whatever storage."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from migrator.model import kinds
from migrator.model.errors import UsageError
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.model.locations import STORED_IN_PLACE_OF_A_SERVER, Location, PvRoot
from migrator.model.objects import Obj, dig, name_of
from migrator.model.options import Options
from migrator.model.plan import Deletion, Install, Volume
from migrator.model.snapshot import Snapshot
from migrator.model.storage import class_of, is_for_many_nodes
from migrator.model.units import listed
from migrator.model.well_known import is_scratch, temporary_claim_name
from migrator.provisioners.csi_checks import has_fs_group_today
from migrator.provisioners.destination import Destination, HelmRelease
from migrator.provisioners.folder_patterns import PatternSyntax, patterns_in
from migrator.provisioners.legacy import Provisioners
from migrator.provisioners.places import Place, Places, export_of_any_class
from migrator.routes import Does
from migrator.workloads.consumers import Workload
from migrator.workloads.pods import claim_names_in, is_finished

MODES_CHANGE = Code("access-mode-changes", "warning", "A claim becomes ReadWriteOnce.")
NEEDS_SEVERAL_NODES = Code(
    "needs-several-nodes", "error", "Several nodes need a claim that only one could mount."
)
FS_GROUP = Code(
    "class-fs-group",
    "error",
    "The kubelet would rewrite a volume's groups and modes for fsGroup.",
    True,
)

_SHARED_STORAGE = re.compile(r"nfs|cephfs|\befs\b|file|smb|gluster|juicefs|lustre")
_SOME_EXPORT = Folder.at("(any)", "/")
_NOT_FOR_A_CLASS = ("nfs_server", "nfs_path", "mount_option", "class_parameter", "dest_provisioner")


def existing_class(snapshot: Snapshot, name: str) -> Obj:
    if found := snapshot.get(kinds.STORAGE_CLASS.ref(name)):
        return found
    names = listed(sorted(map(name_of, snapshot.all(kinds.STORAGE_CLASS))), 8)
    raise UsageError(
        f"There is no class {name}.",
        f"Give --dest-class or claim-classes one of: {names or 'none'}.",
    )


class AnyClass(Destination):
    has_own_storage = True
    images = ()

    def install(self, export: Folder, mount_options: list[str], options: Options) -> Install:
        return Install(
            name=f"class-{options.dest_class}",
            namespace=options.install_namespace,
            provisioner=options.dest_provisioner or "",
            server=STORED_IN_PLACE_OF_A_SERVER,
            path="/",
        )

    def manifests(self, install: Install, options: Options, version: str | None) -> list[Obj]:
        return []

    def helm_release(self, install: Install, options: Options, version: str | None) -> HelmRelease:
        raise UsageError("--to class installs nothing.", "Leave --install out.")

    def class_parameters(
        self, install: Install, deletion: Deletion, kept: dict[str, str], version: str | None = None
    ) -> dict[str, str]:
        return {}

    def volume_folder(self, install: Install, pv: Obj) -> Location | None:
        if install.export:
            return super().volume_folder(install, pv)
        return PvRoot(pv["spec"]["claimRef"]["namespace"], name_of(pv))

    def check_options(self, options: Options) -> None:
        if not options.dest_class:
            raise UsageError("--to class needs the class's name.", "Add --dest-class NAME.")
        if options.mover != "job":
            raise UsageError(
                "--to class reaches its volumes only through Jobs.",
                "Leave --mover out, or use --mover job.",
            )
        given = [key for key in _NOT_FOR_A_CLASS if getattr(options, key)]
        if given := given + ["install"] * (options.install != "none"):
            raise UsageError(
                f"--to class takes the class as it is, so --{given[0].replace('_', '-')} cannot "
                "apply.",
                "Leave it out.",
            )

    def access_modes(
        self, snapshot: Snapshot, options: Options, volume: Volume
    ) -> dict[str, list[str]]:
        claim = snapshot.get(volume.claim_ref)
        if not is_for_many_nodes(claim) or _can_share(snapshot, volume):
            return {}
        return {"old": dig(claim, "spec", "accessModes"), "new": ["ReadWriteOnce"]}

    def check_plan(
        self, snapshot: Snapshot, options: Options, volumes: Sequence[Volume]
    ) -> list[Finding]:
        by_class: dict[str, list[Volume]] = {}
        for volume in volumes:
            by_class.setdefault(options.class_for(volume.claim) or volume.dest_class, []).append(
                volume
            )
        return [f for name, some in by_class.items() for f in _check_class(snapshot, name, some)]

    def check_app(
        self,
        snapshot: Snapshot,
        options: Options,
        volumes: Sequence[Volume],
        workloads: list[Workload],
    ) -> list[Finding]:
        routed = [volume for volume in volumes if volume.install]
        findings = [
            finding
            for volume in routed
            if not _can_share(snapshot, volume)
            for finding in one_node_findings(volume, workloads)
        ]
        if volume := next((v for v in routed if _gains_fs_group(snapshot, v)), None):
            findings += _fs_group_findings(workloads, volume.dest_class)
        return findings


def _check_class(snapshot: Snapshot, name: str, volumes: list[Volume]) -> Iterator[Finding]:
    storage_class = existing_class(snapshot, name)
    for syntax, pattern in patterns_in(storage_class.get("parameters") or {}):
        if cause := _why_folders_are_shared(snapshot, storage_class, syntax, pattern, volumes):
            raise UsageError(
                f"The class {name} has {syntax.parameter} {pattern!r}, which {cause}.",
                f"Give --dest-class a class whose {syntax.parameter} is {syntax.unique}, or "
                "that has none.",
            )
        yield from syntax.doubts(pattern)


def _gains_fs_group(snapshot: Snapshot, volume: Volume) -> bool:
    """Whether the kubelet may apply fsGroup to the copy, where it does not to the original."""
    if not volume.does(Does.COPY_DATA) or has_fs_group_today(snapshot, volume):
        return False
    provisioner = existing_class(snapshot, volume.dest_class)["provisioner"]
    return not _provisioners_in(snapshot).lineage_of(provisioner)


_provisioners_in = lru_cache(maxsize=1)(Provisioners)


def _why_folders_are_shared(
    snapshot: Snapshot,
    storage_class: Obj,
    syntax: PatternSyntax,
    pattern: str,
    volumes: Sequence[Volume],
) -> str | None:
    if not syntax.names_one_claim(pattern) or ".." in pattern.split("/"):
        return "can give two claims one folder"
    export = export_of_any_class(storage_class, _provisioners_in(snapshot)) or _SOME_EXPORT
    places = Places(pv for pv in snapshot.all(kinds.PV) if not is_scratch(pv))
    for volume in (volume for volume in volumes if volume.does(Does.PROVISION)):
        # The folder is named after the temporary claim.
        namespace, claim = (
            volume.claim_on("new").namespace,
            temporary_claim_name(volume.claim_ref.name, ""),
        )
        path = syntax.folder_for(pattern, namespace, claim, f"new-{volume.pv}")
        place = Place(str(volume.claim), Folder.at(export.server, f"{export.path}/{path}"), True)
        if other := next(places.sharing(place, export.path), None):
            return f"would have {volume.claim} share files with {other}"
        places.add(place)
    return None


@lru_cache(maxsize=1)
def _classes_with_shared_pvs(snapshot: Snapshot) -> set[str]:
    return {
        class_of(pv)
        for pv in snapshot.all(kinds.PV)
        if "ReadWriteMany" in dig(pv, "spec", "accessModes", default=[])
        and "nodeAffinity" not in pv["spec"]
        # Ceph RBD, for one, shares a raw disk but no file system.
        and pv["spec"].get("volumeMode") != "Block"
    }


def _can_share(snapshot: Snapshot, volume: Volume) -> bool:
    """No class says so. Its provisioner's name, or a PV that it has, may show it."""
    storage_class = existing_class(snapshot, volume.dest_class)
    provisioner, parameters = storage_class["provisioner"], storage_class.get("parameters")
    # Trident serves files and disks under one name.
    is_nas = str(dig(parameters, "backendType")).startswith("ontap-nas")
    is_known = _SHARED_STORAGE.search(provisioner.lower()) or is_nas
    return bool(is_known) or name_of(storage_class) in _classes_with_shared_pvs(snapshot)


def one_node_findings(volume: Volume, workloads: list[Workload]) -> Iterator[Finding]:
    """For a volume that only one node at a time can mount."""
    claim = volume.claim_ref
    pods = [
        pod
        for w in workloads
        for pod in w.pods
        if claim.name in claim_names_in(pod) and not is_finished(pod)
    ]
    nodes = sorted({node for pod in pods if (node := dig(pod, "spec", "nodeName"))})
    if nodes[1:]:
        yield NEEDS_SEVERAL_NODES.at(
            claim,
            f"Its pods run on {listed(nodes)}, and nothing shows that the class "
            f"{volume.dest_class} offers more than ReadWriteOnce.",
            f"Give {volume.claim} a class that offers ReadWriteMany under claim-classes, or `skip` "
            "under claim-routes. If this class does offer it, bind one such PVC and plan again.",
        )
    elif volume.access_modes:
        yield MODES_CHANGE.at(
            claim,
            f"It changes from {', '.join(volume.access_modes['old'])} to ReadWriteOnce, so all its "
            "pods must run on one node, during a rollout too.",
            "After the cutover, make the edits that `migrate manifests --git` lists.",
        )


def _fs_group_findings(workloads: list[Workload], class_name: str) -> Iterator[Finding]:
    for workload in workloads:
        if (group := dig(workload.pod_spec, "securityContext", "fsGroup")) is not None:
            yield FS_GROUP.at(
                workload.name,
                f"Its pods get fsGroup {group}, which its volume ignores today. On {class_name} "
                "the kubelet may give the copied files to that group and make them group-writable, "
                "and PostgreSQL and sshd refuse such modes.",
                f"Drop fsGroup where it is set, or allow the change with --accept {FS_GROUP.name}.",
            )
