"""Decides which Pending claims `rescue` takes, and writes a static PV for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from migrator.diagnosis.checks import diagnose
from migrator.diagnosis.observed import ASKED_OF, Observed
from migrator.model import kinds
from migrator.model.errors import UsageError
from migrator.model.findings import errors
from migrator.model.folders import Folder
from migrator.model.objects import (
    Obj,
    Ref,
    annotations_of,
    dig,
    is_terminating,
    key_of,
    name_of,
    namespace_of,
    phase_of,
    uid_of,
)
from migrator.model.options import Options
from migrator.model.storage import claim_key_of, claim_ref, class_of, mount_options_of
from migrator.model.well_known import EXPORT_ANNOTATION, RESCUED_ANNOTATION
from migrator.planning.exports import export_of_class
from migrator.provisioners.legacy import origin_of

Outcome = Literal["to-rescue", "rescued", "bound", "left", "refused", "failed"]
"""`left` is a claim that was never rescue's business; `refused`, one that it cannot help."""

_LONGEST_NAME = 255 - len("archived-")
_NAME_BOTH = "To put it on NFS, name it as NS/CLAIM and pass --nfs-server and --nfs-path."
_NAME_THE_EXPORT = "Pass --nfs-server and --nfs-path."


@dataclass
class Rescue:
    claim: Obj
    outcome: Outcome
    reason: str = ""
    fix: str = ""
    pv: Obj | None = None
    folder: Folder | None = None
    is_begun: bool = False
    """Its PV exists, and only the binding is awaited."""


def choose_claims(observed: Observed, names: Sequence[str], namespaces: Sequence[str]) -> list[Obj]:
    if not names:
        chosen = [c for c in observed.pending if not namespaces or namespace_of(c) in namespaces]
        return sorted(chosen, key=key_of)
    claims = {}
    for name in names:
        if "/" not in name and len(namespaces) != 1:
            raise UsageError(f"{name} names no namespace.", f"Write it as NAMESPACE/{name}.")
        key = name if "/" in name else f"{namespaces[0]}/{name}"
        if namespaces and key.partition("/")[0] not in namespaces:
            raise UsageError(f"{key} is not in the namespace that -n names.", "Leave -n out.")
        if not (claim := observed.view.snapshot.get(claim_ref(key))):
            raise UsageError(f"There is no claim {key}.", "`kubectl get pvc -A` lists them.")
        claims[key] = claim
    return list(claims.values())


class Triage:
    def __init__(self, observed: Observed, options: Options, *, named: bool, force: bool) -> None:
        self._observed = observed
        self._view = observed.view
        self._options = options
        self._named = named
        self._force = force
        self._reserved = {
            claim_key_of(pv): pv
            for pv in observed.all(kinds.PV)
            if phase_of(pv) not in ("Released", "Failed") or not origin_of(pv)
        }
        self._siblings = {class_of(pv): pv for pv in observed.view.user_pvs if origin_of(pv)}

    @cached_property
    def _blamed(self) -> set[str]:
        return {finding.object for finding in errors(diagnose(self._observed))}

    def decide(self, claim: Obj) -> Rescue:
        if phase_of(claim) == "Bound":
            return Rescue(claim, "bound", "already Bound")
        own = self._view.snapshot.get(kinds.PV.ref(_pv_name(claim)))
        if own and RESCUED_ANNOTATION in annotations_of(own):
            folder = self._view.provisioners.locate(own)
            return Rescue(claim, "to-rescue", pv=own, folder=folder, is_begun=True)
        if objection := self._why_no_empty_folder(claim) or self._why_not_ours(claim):
            return Rescue(claim, "refused" if self._named else "left", *objection)
        if dig(claim, "spec", "volumeMode") == "Block":
            fix = "Create it again with `volumeMode: Filesystem`."
            return Rescue(claim, "refused", "its volumeMode is Block, which NFS cannot serve", fix)
        if not (export := self._export(claim)):
            return Rescue(claim, "refused", "no export was found for its class", _NAME_THE_EXPORT)
        # As the provisioners name it, so that one which comes back makes no second volume.
        suffix = f"-{_pv_name(claim)}"
        name = f"{namespace_of(claim)}-{name_of(claim)}"[: _LONGEST_NAME - len(suffix)] + suffix
        folder = Folder.at(export.server, f"{export.path}/{name}", export.path)
        if other := next(self._view.folders.at_or_inside(folder), None):
            reason = f"{folder} is already used by the PV {other[0]}"
            return Rescue(claim, "refused", reason, "`migrate doctor` says why it does not bind.")
        return Rescue(claim, "to-rescue", pv=self._volume(claim, folder), folder=folder)

    def _why_no_empty_folder(self, claim: Obj) -> tuple[str, str] | None:
        doctor = "`migrate doctor` says why it does not bind."
        reserved = self._reserved.get(key_of(claim))
        if is_terminating(claim):
            return "it is being deleted", "Let it go, and create it again."
        if meant := dig(claim, "spec", "volumeName") or (reserved and name_of(reserved)):
            return f"it is meant for the PV {meant}", doctor
        if dig(claim, "spec", "selector"):
            return "it picks an existing PV by selector", doctor
        if dig(claim, "spec", "dataSource") or dig(claim, "spec", "dataSourceRef"):
            return "it asks for a copy of other data", "Create it again without a dataSource."
        return None

    def _why_not_ours(self, claim: Obj) -> tuple[str, str] | None:
        if self._force:
            return None
        origin, insist = self._origin(claim), "To bind it all the same, name it with --force."
        has_class = self._view.storage_class(class_of(claim))
        if not has_class and not self._observed.is_nfs(origin or ""):
            name = class_of(claim)
            reason = f"its class {name} does not exist" if name else "it has no class"
            return None if self._named else (reason, _NAME_BOTH)
        if not self._observed.is_nfs(origin or "") and not self._is_unserved(claim):
            return f"it belongs to {origin}, which is no NFS provisioner", insist
        if not self._observed.is_nfs(origin or "") and not self._named:
            return f"{origin} is not known to be an NFS provisioner", _NAME_BOTH
        if has_class and not self._is_unserved(claim):
            if self._observed.awaits_a_pod(claim):
                return "it waits for its first pod, as its class says", insist
            return f"{origin} looks healthy, and should serve it", insist
        return None

    def _is_unserved(self, claim: Obj) -> bool:
        culprits = self._observed.suspects(claim) - {str(Ref.of(claim))}
        return bool(self._blamed & culprits)

    def _origin(self, claim: Obj) -> str | None:
        sibling = self._siblings.get(class_of(claim)) if class_of(claim) else None
        asked = annotations_of(claim).get(ASKED_OF)
        return (
            self._observed.provisioner_for(claim)
            or asked
            or (sibling and origin_of(sibling))
            or None
        )

    def _export(self, claim: Obj) -> Folder | None:
        storage_class = self._view.storage_class(class_of(claim))
        found = export_of_class(self._view, storage_class) if storage_class else None
        served = self._view.provisioners.exports_of(self._origin(claim) or "")
        found = found or (served[0] if len(served) == 1 else None)
        if not found and class_of(claim) and (sibling := self._siblings.get(class_of(claim))):
            located = self._view.provisioners.locate(sibling)
            found = (
                located.root
                if located and self._observed.is_nfs(origin_of(sibling) or "")
                else None
            )
        server = self._options.nfs_server or (found.server if found else None)
        path = self._options.nfs_path or (found.path if found else None)
        return Folder.at(server, path, path) if server and path else None

    def _volume(self, claim: Obj, folder: Folder) -> Obj:
        storage_class = self._view.storage_class(class_of(claim))
        sibling = self._siblings.get(class_of(claim))
        inherited = mount_options_of(sibling) if sibling and not storage_class else []
        notes = {
            RESCUED_ANNOTATION: self._origin(claim) or "unknown",
            EXPORT_ANNOTATION: folder.export,
        }
        return {
            "apiVersion": "v1",
            "kind": kinds.PV.name,
            "metadata": {"name": _pv_name(claim), "annotations": notes},
            "spec": {
                "accessModes": claim["spec"]["accessModes"],
                "capacity": {"storage": claim["spec"]["resources"]["requests"]["storage"]},
                "claimRef": {
                    "apiVersion": "v1",
                    "kind": kinds.PVC.name,
                    "namespace": namespace_of(claim),
                    "name": name_of(claim),
                    "uid": uid_of(claim),
                },
                "mountOptions": dig(storage_class, "mountOptions", default=inherited),
                "nfs": {"server": folder.server, "path": folder.path},
                "persistentVolumeReclaimPolicy": "Retain",
                "storageClassName": class_of(claim),
            },
        }


def _pv_name(claim: Obj) -> str:
    """The name that a provisioner would take: only one of the two can create it."""
    return f"pvc-{uid_of(claim)}"
