"""`--to class`: a StorageClass that is there already, on whatever storage."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from migrator.model import kinds
from migrator.model.errors import UsageError
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.model.locations import STORED_IN_PLACE_OF_A_SERVER, PvRoot
from migrator.model.objects import Obj, dig, name_of
from migrator.model.options import Options
from migrator.model.plan import Deletion, Install, Volume
from migrator.model.snapshot import Snapshot
from migrator.model.storage import class_of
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

_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany"}
_SHARED_STORAGE = re.compile(r"nfs|cephfs|\befs\b|file|smb|gluster|juicefs|lustre")
_SOME_EXPORT = Folder.at("(any)", "/")
_NOT_FOR_A_CLASS = ("nfs_server", "nfs_path", "mount_option", "class_parameter", "dest_provisioner")


def existing_class(snapshot: Snapshot, options: Options) -> Obj:
    if found := snapshot.get(kinds.STORAGE_CLASS.ref(options.dest_class or "")):
        return found
    names = listed(sorted(map(name_of, snapshot.all(kinds.STORAGE_CLASS))), 8)
    raise UsageError(
        f"There is no class {options.dest_class}.", f"Give --dest-class one of: {names or 'none'}."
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

    def volume_folder(self, install: Install, pv: Obj) -> PvRoot:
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
        modes = dig(snapshot.get(volume.claim_ref), "spec", "accessModes", default=[])
        if _SHARED_MODES.isdisjoint(modes) or _can_share(
            snapshot, existing_class(snapshot, options)
        ):
            return {}
        return {"old": modes, "new": ["ReadWriteOnce"]}

    def check_plan(
        self, snapshot: Snapshot, options: Options, volumes: Sequence[Volume]
    ) -> list[Finding]:
        name = options.dest_class
        if own := next((volume for volume in volumes if volume.storage_class == name), None):
            raise UsageError(
                f"{own.claim} is of the class {name} already.",
                "Give --dest-class the class to move to.",
            )
        storage_class, findings = existing_class(snapshot, options), []
        for syntax, pattern in patterns_in(storage_class.get("parameters") or {}):
            if cause := _why_folders_are_shared(snapshot, storage_class, syntax, pattern, volumes):
                raise UsageError(
                    f"The class {name} has {syntax.parameter} {pattern!r}, which {cause}.",
                    f"Give --dest-class a class whose {syntax.parameter} is {syntax.unique}, or "
                    "that has none.",
                )
            findings += syntax.doubts(pattern)
        return findings

    def check_app(
        self,
        snapshot: Snapshot,
        options: Options,
        volumes: Sequence[Volume],
        workloads: list[Workload],
    ) -> list[Finding]:
        can_share = _can_share(snapshot, existing_class(snapshot, options))
        findings = (
            [] if can_share else [f for v in volumes for f in one_node_findings(v, workloads)]
        )
        if any(v.does(Does.COPY_DATA) and not has_fs_group_today(snapshot, v) for v in volumes):
            findings += _fs_group_findings(workloads, options)
        return findings


def _why_folders_are_shared(
    snapshot: Snapshot,
    storage_class: Obj,
    syntax: PatternSyntax,
    pattern: str,
    volumes: Sequence[Volume],
) -> str | None:
    if not syntax.names_one_claim(pattern) or ".." in pattern.split("/"):
        return "can give two claims one folder"
    export = export_of_any_class(storage_class, Provisioners(snapshot)) or _SOME_EXPORT
    places = Places(pv for pv in snapshot.all(kinds.PV) if not is_scratch(pv))
    for volume in (volume for volume in volumes if volume.does(Does.PROVISION)):
        # The folder is named after the temporary claim.
        namespace, claim = (
            volume.claim_ref.namespace,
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


def _can_share(snapshot: Snapshot, storage_class: Obj) -> bool:
    """No class says so. Its provisioner's name, or a PV that it has, may show it."""
    is_known = _SHARED_STORAGE.search(storage_class["provisioner"].lower())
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
            f"Set `{volume.claim}: skip` under claim-routes, and move it to NFS with another plan. "
            "If the class does offer ReadWriteMany, bind one such PVC of it and plan again.",
        )
    elif volume.access_modes:
        yield MODES_CHANGE.at(
            claim,
            f"It changes from {', '.join(volume.access_modes['old'])} to ReadWriteOnce, so all its "
            "pods must run on one node, during a rollout too.",
            "After the cutover, make the edits that `migrate manifests --git` lists.",
        )


def _fs_group_findings(workloads: list[Workload], options: Options) -> Iterator[Finding]:
    for workload in workloads:
        if (group := dig(workload.pod_spec, "securityContext", "fsGroup")) is not None:
            yield FS_GROUP.at(
                workload.name,
                f"Its pods get fsGroup {group}, which a plain NFS volume ignores. On "
                f"{options.dest_class} "
                "the kubelet may give the copied files to that group and make them group-writable, "
                "and PostgreSQL and sshd refuse such modes.",
                f"Drop fsGroup where it is set, or allow the change with --accept {FS_GROUP.name}.",
            )
