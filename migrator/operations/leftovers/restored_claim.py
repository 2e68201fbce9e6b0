"""One pair of `restore`: a PV that has lost its claim, or a folder that has no PV, and the claim
that is to have it."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

from migrator.cluster.client import Cluster
from migrator.diagnosis.leftovers import FolderUsers, exports_in, users_in
from migrator.diagnosis.observed import Observed
from migrator.migration.stage.replacements import reservation
from migrator.migration.storage.provisioning import claim_manifest
from migrator.model import kinds
from migrator.model.errors import (
    BlockedError,
    ConflictError,
    MigrateError,
    UnreachableError,
    UsageError,
)
from migrator.model.folders import Folder, is_within
from migrator.model.objects import (
    Obj,
    Ref,
    dig,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    phase_of,
    uid_of,
)
from migrator.model.reporting import Reporter
from migrator.model.storage import claim_key_of, class_of
from migrator.model.waiting import Waiter
from migrator.model.well_known import EXPORT_ANNOTATION, PLAN_LABEL
from migrator.operations.leftovers.reaching import folder_named, mount_options_by_server
from migrator.planning.checks.other_plans import finish_first
from migrator.planning.view import View
from migrator.state.in_cluster import ClusterStore
from migrator.state.store import Store
from migrator.transfer.mover import Mover

_GIB = 1 << 30


class Shape(NamedTuple):
    """What the operator asks of a claim that is made anew."""

    storage_class: str | None = None
    size: str | None = None
    access_modes: Sequence[str] = ()


class RestoredClaim:
    """The PV is written first and names the claim, so a second try finds it and goes on."""

    def __init__(
        self,
        source: str,
        claim: Ref,
        shape: Shape,
        cluster: Cluster,
        waiter: Waiter,
        reporter: Reporter,
    ) -> None:
        self._source = source
        self.claim = claim
        self._shape = shape
        self._cluster, self._waiter, self._reporter = cluster, waiter, reporter
        self._live: Obj | None = None
        self.pv: Obj = {}
        self.folder: Folder | None = None
        self.real_path: str | None = None
        self.is_done = False

    @property
    def held_pv(self) -> str | None:
        """The other PV that the claim is bound to, from which only a cutover can take it."""
        held = dig(self._live, "spec", "volumeName")
        return held if held != name_of(self.pv) else None

    @property
    def summary(self) -> str:
        what = self.folder or Ref.of(self.pv)
        if self.held_pv:
            return (
                f"Put {what} under {self.claim}. What that holds now stays on the PV "
                f"{self.held_pv}, set to Retain."
            )
        return f"{'Bind' if self._live else 'Create'} {self.claim} on {what}, with a Retain PV."

    def bind(self) -> None:
        """With a `held_pv`, this only makes the PV ready for the cutover."""
        self._reserve()
        if self.held_pv:
            return
        if self._live:
            named = {"spec": {"volumeName": name_of(self.pv)}}
            self._cluster.patch(self.claim, named, uid=uid_of(self._live))
        else:
            self._cluster.create(self._claim_manifest())
        self._waiter.until(
            f"{self.claim} to bind",
            self._why_not_bound,
            f"See `kubectl describe {self.claim.kubectl}`.",
        )
        self.is_done = True

    def decide(self, observed: Observed, mover: Mover, *, probe: bool) -> None:
        """Raises unless it can be done."""
        if not self._cluster.get(kinds.NAMESPACE.ref(self.claim.namespace)):
            raise UsageError(f"There is no namespace {self.claim.namespace}.", "Create it first.")
        view = observed.view
        if "/" in self._source:
            self.folder = folder_named(self._source, exports_in(view, observed.runs.exports))[0]
            self.pv = view.snapshot.get(kinds.PV.ref(_pv_name(self.folder))) or {}
        elif pv := view.snapshot.get(kinds.PV.ref(self._source)):
            self.pv, self.folder = pv, view.provisioners.locate(pv)
        else:
            raise UsageError(
                f"There is no PV {self._source}.",
                "`kubectl get pv` lists them. Write a folder as SERVER:/PATH.",
            )
        self._check_objects(view)
        if self.is_done:
            return
        if self.folder:
            self.real_path = self.folder.path
            self._check_users(observed, self.folder, self.real_path)
            size = self._check_folder(observed, mover, self.folder) if probe else None
            self.pv = self.pv or _static_pv(view, self.folder, self._spec_for(size))
        if not self._live:
            self._cluster.create(self._claim_manifest(), dry_run=True)

    def _spec_for(self, size: int | None) -> Obj:
        """A claim's, as it is or as it is to be."""
        if self._live:
            return dict(self._live["spec"]) | {"storageClassName": class_of(self._live)}
        shape, own = self._shape, dig(self.pv, "spec", default={})
        enough = f"{max(math.ceil((size or 0) / _GIB), 1)}Gi"
        return {
            "accessModes": list(shape.access_modes) or own.get("accessModes") or ["ReadWriteMany"],
            "resources": {
                "requests": {"storage": shape.size or dig(own, "capacity", "storage") or enough}
            },
            "storageClassName": class_of(self.pv)
            if shape.storage_class is None
            else shape.storage_class,
        }

    def _check_objects(self, view: View) -> None:
        claim = self._live = view.snapshot.get(self.claim)
        bound_to = dig(claim, "spec", "volumeName")
        is_ours = bool(self.pv) and bound_to == name_of(self.pv)
        self.is_done = bool(is_ours and claim and phase_of(claim) == "Bound")
        if claim and not is_ours:
            self._check_the_existing(view, claim)
        if is_ours or not self.pv:
            return
        ref, holder = Ref.of(self.pv), claim_key_of(self.pv) or ""
        plan_id, claim = labels_of(self.pv).get(PLAN_LABEL), view.claim_bound_to(self.pv)
        # First, since a PV stays Bound for a while to the claim that it has lost.
        if plan_id and not claim and self._is_of_an_app(plan_id):
            raise _needed(ref, plan_id)
        if claim and namespace_of(claim) != self.claim.namespace:
            raise BlockedError(
                f"{ref} is in use: it is bound to {holder}.",
                f"To move that PVC, run `migrate plan --claim {holder} --dest-namespace "
                f"{namespace_of(claim)}={self.claim.namespace} --route repoint`.",
            )
        if claim or phase_of(self.pv) == "Bound":
            raise BlockedError(f"{ref} is in use: it is bound to {holder}.", "Use that PVC.")
        if is_terminating(self.pv):
            raise BlockedError(f"{ref} is being deleted.", "Once it is gone, restore its folder.")

    def _check_the_existing(self, view: View, claim: Obj) -> None:
        if self._shape != Shape():
            raise UsageError(
                f"{self.claim} exists, and keeps its own class, size and access mode.",
                "Leave --class, --size and --access-mode out.",
            )
        held = dig(claim, "spec", "volumeName")
        if is_terminating(claim) or (held and not view.snapshot.get(kinds.PV.ref(held))):
            raise BlockedError(
                f"{self.claim} is being deleted, or has lost its PV.",
                "Stop its pods and delete it. Once it is gone, run this again.",
            )
        if dig(claim, "spec", "volumeMode", default="Filesystem") != dig(
            self.pv, "spec", "volumeMode", default="Filesystem"
        ):
            raise BlockedError(
                f"Of {self.claim} and {self._source}, only one is a raw block volume.",
                "Give --as another claim.",
            )

    def _is_of_an_app(self, plan_id: str) -> bool:
        """A plan also labels the PVs that it only sets to Retain."""
        store = Store(ClusterStore(self._cluster, plan_id), None)
        if not store.started or store.run().finalized:
            return False
        only_retained = {volume.pv for volume in store.stored_plan().volumes if not volume.app}
        return name_of(self.pv) not in only_retained

    def _check_users(self, observed: Observed, folder: Folder, path: str) -> None:
        if path == folder.export:
            raise BlockedError(f"{folder} is the root of its export.", "Name a folder in it.")
        if plan_id := observed.runs.plan_that_needs(path):
            raise _needed(folder, plan_id)
        own, users = name_of(self.pv) if self.pv else None, FolderUsers(users_in(observed.view))
        for user in (*users.at_or_inside(path), *users.around(path)):
            # One that sees the whole export, as for a backup, expects volumes to come and go.
            if user.pv != own and not is_within(folder.export, user.folder.path):
                raise BlockedError(
                    f"{folder} is in use: {user.name} has {user.folder}.",
                    "Use that. If it is a Released PV, give its name to `migrate restore`.",
                )

    def _check_folder(self, observed: Observed, mover: Mover, folder: Folder) -> int | None:
        """Returns its size."""
        try:
            facts = mover.inspect([folder], measure=not self.pv)[folder]
        except UnreachableError as error:
            if not self.pv:
                raise MigrateError(
                    error.message, f"{error.fix} With no shell on the server, use --mover job."
                ) from None
            self._reporter.warn("", f"{folder} was not looked at. {error.message}")
            return None
        if facts.problem or not facts.exists:
            raise BlockedError(
                f"{folder} cannot be used: {facts.problem or 'it does not exist'}.",
                "`migrate prune` lists the folders that nothing mounts, archives included.",
            )
        self.real_path = facts.real_path or folder.path
        self._check_users(observed, folder, self.real_path)
        if client := next(iter(mover.clients_using(folder)), None):
            raise BlockedError(f"{folder} is in use: {client}.", "Stop that client first.")
        return facts.bytes

    def _reserve(self) -> None:
        spec = {"persistentVolumeReclaimPolicy": "Retain", "claimRef": reservation(self.claim)}
        if not uid_of(self.pv):
            self.pv = self._cluster.create(self.pv | {"spec": self.pv["spec"] | spec})
        holder = dig(self.pv, "spec", "claimRef", "uid")

        def change(pv: Obj) -> Obj | None:
            if dig(pv, "spec", "claimRef", "uid") != holder:
                raise ConflictError(f"{Ref.of(pv)} was bound in the meantime.", "Run this again.")
            return {"spec": spec}

        self._cluster.update(Ref.of(self.pv), uid_of(self.pv), change)

    def _claim_manifest(self) -> Obj:
        like = self._spec_for(None)
        manifest = claim_manifest(self.claim, {}, like["storageClassName"], like)
        mode = self.pv["spec"].get("volumeMode")
        manifest["spec"] |= {"volumeName": name_of(self.pv), "volumeMode": mode}
        return manifest

    def _why_not_bound(self) -> str | None:
        claim = self._cluster.require(self.claim)
        if (bound_to := dig(claim, "spec", "volumeName")) != name_of(self.pv):
            raise MigrateError(
                f"Someone else has made {self.claim}, for the PV {bound_to}.",
                "Run this again with another --as.",
            )
        return None if phase_of(claim) == "Bound" else f"it is {phase_of(claim)}"


def _needed(subject: object, plan_id: str) -> BlockedError:
    return BlockedError(
        f"A rollback or a resume of the plan {plan_id} may need {subject}.", finish_first(plan_id)
    )


def _pv_name(folder: Folder) -> str:
    return f"restored-{hashlib.sha256(str(folder).encode()).hexdigest()[:16]}"


def _static_pv(view: View, folder: Folder, claim_spec: Obj) -> Obj:
    """Of no provisioner, so that nothing ever reclaims it."""
    return {
        "apiVersion": "v1",
        "kind": kinds.PV.name,
        "metadata": {"name": _pv_name(folder), "annotations": {EXPORT_ANNOTATION: folder.export}},
        "spec": {
            "accessModes": claim_spec["accessModes"],
            "capacity": claim_spec["resources"]["requests"],
            "mountOptions": mount_options_by_server(view).get(folder.server, []),
            "nfs": {"server": folder.server, "path": folder.path},
            "storageClassName": claim_spec["storageClassName"],
        },
    }
