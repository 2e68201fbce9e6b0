"""`restore`: makes a claim of a PV that has lost its own, or of a folder that has no PV."""

import hashlib
import math
from contextlib import closing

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
from migrator.model.options import Options
from migrator.model.reporting import Reporter
from migrator.model.storage import claim_key_of, class_of
from migrator.model.waiting import Waiter
from migrator.model.well_known import EXPORT_ANNOTATION, PLAN_LABEL
from migrator.operations.access import Access
from migrator.operations.doctor.gathering import gather_objects
from migrator.operations.leftovers.reaching import folder_named, mount_options_by_server, mover_for
from migrator.operations.session import before_any_change
from migrator.operations.unlocked import Ask, refuse_during_a_run
from migrator.planning.checks.other_plans import finish_first
from migrator.planning.view import View
from migrator.state.in_cluster import ClusterStore
from migrator.state.store import Store
from migrator.transfer.mover import Mover

_GIB = 1 << 30
_RETAIN = '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'


class Restorer:
    """The PV is written first and names the claim, so a second try finds it and goes on."""

    def __init__(
        self, source: str, claim: Ref, options: Options, access: Access, reporter: Reporter
    ) -> None:
        self._source = source
        self._claim = claim
        self._options = options
        self._reporter = reporter
        self._cluster = access.connect()
        self._waiter = Waiter(access.timeout, tell=lambda text: reporter.note("", text))
        self.pv: Obj = {}
        self.folder: Folder | None = None
        self.is_done = False

    def run(self, confirm: Ask | None) -> None:
        """With nobody to ask, it only checks."""
        with before_any_change():
            refuse_during_a_run(self._cluster)
            servers = self._decide(probe=bool(confirm) or self._options.mover == "ssh")
            self._cluster.create(self._claim_manifest(), dry_run=True)
        if not confirm or self.is_done:
            return
        summary = f"Create {self._claim} on {self.folder or Ref.of(self.pv)}, with a Retain PV."
        confirm(self._cluster.identity, servers, [summary])
        self._reserve()
        self._cluster.create(self._claim_manifest())
        self._waiter.until(
            f"{self._claim} to bind",
            self._why_not_bound,
            f"See `kubectl describe {self._claim.kubectl}`.",
        )
        self.is_done = True

    def _decide(self, *, probe: bool) -> list[str]:
        if not self._cluster.get(kinds.NAMESPACE.ref(self._claim.namespace)):
            raise UsageError(f"There is no namespace {self._claim.namespace}.", "Create it first.")
        observed = gather_objects(self._cluster)
        if observed.records_unread:
            raise BlockedError(
                f"Cannot tell whether a rollback needs {self._source}. {observed.records_unread}",
                "Use a login with the role nfs-migrator-apply of `migrate manifests --rbac`.",
            )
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
        if self.is_done or self.folder is None:
            return []
        self._check_users(observed, self.folder, self.folder.path)
        with closing(mover_for(observed, self._options, self._cluster, self._waiter)) as mover:
            size = self._check_folder(observed, mover, self.folder) if probe else None
            self.pv = self.pv or _static_pv(view, self.folder, size)
            return [mover.describe(self.folder.server)]

    def _check_objects(self, view: View) -> None:
        claim = view.snapshot.get(self._claim)
        if claim and (not self.pv or dig(claim, "spec", "volumeName") != name_of(self.pv)):
            raise BlockedError(
                f"{self._claim} exists already, and `restore` cannot put {self._source} under a "
                "claim that exists.",
                "Give --as another name, mount both claims in one pod with the app stopped, and "
                "copy the files over.",
            )
        self.is_done = bool(claim and phase_of(claim) == "Bound")
        if claim or not self.pv:
            return
        ref, holder = Ref.of(self.pv), claim_key_of(self.pv) or ""
        plan_id, claim = labels_of(self.pv).get(PLAN_LABEL), view.claim_bound_to(self.pv)
        # First, since a PV stays Bound for a while to the claim that it has lost.
        if plan_id and not claim and self._is_of_an_app(plan_id):
            raise _needed(ref, plan_id)
        if claim and namespace_of(claim) != self._claim.namespace:
            raise BlockedError(
                f"{ref} is in use: it is bound to {holder}, and migrate cannot move a claim to "
                "another namespace.",
                f"""By hand: stop its app, run `kubectl patch pv {ref.name} -p '{_RETAIN}'`, """
                f"delete {holder}, and run this again.",
            )
        if claim or phase_of(self.pv) == "Bound":
            raise BlockedError(f"{ref} is in use: it is bound to {holder}.", "Use that PVC.")
        if is_terminating(self.pv):
            raise BlockedError(f"{ref} is being deleted.", "Once it is gone, restore its folder.")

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
        self._check_users(observed, folder, facts.real_path or folder.path)
        if client := next(iter(mover.clients_using(folder)), None):
            raise BlockedError(f"{folder} is in use: {client}.", "Stop that client first.")
        return facts.bytes

    def _reserve(self) -> None:
        spec = {"persistentVolumeReclaimPolicy": "Retain", "claimRef": reservation(self._claim)}
        if not uid_of(self.pv):
            self.pv = self._cluster.create(self.pv | {"spec": self.pv["spec"] | spec})
        holder = dig(self.pv, "spec", "claimRef", "uid")

        def change(pv: Obj) -> Obj | None:
            if dig(pv, "spec", "claimRef", "uid") != holder:
                raise ConflictError(f"{Ref.of(pv)} was bound in the meantime.", "Run this again.")
            return {"spec": spec}

        self._cluster.update(Ref.of(self.pv), uid_of(self.pv), change)

    def _claim_manifest(self) -> Obj:
        spec = self.pv["spec"]
        like = {"accessModes": spec["accessModes"], "resources": {"requests": spec["capacity"]}}
        manifest = claim_manifest(self._claim, {}, class_of(self.pv), like)
        manifest["spec"] |= {"volumeName": name_of(self.pv), "volumeMode": spec.get("volumeMode")}
        return manifest

    def _why_not_bound(self) -> str | None:
        claim = self._cluster.require(self._claim)
        if (bound_to := dig(claim, "spec", "volumeName")) != name_of(self.pv):
            raise MigrateError(
                f"Someone else has made {self._claim}, for the PV {bound_to}.",
                "Run this again with another --as.",
            )
        return None if phase_of(claim) == "Bound" else f"it is {phase_of(claim)}"


def _needed(subject: object, plan_id: str) -> BlockedError:
    return BlockedError(
        f"A rollback or a resume of the plan {plan_id} may need {subject}.", finish_first(plan_id)
    )


def _pv_name(folder: Folder) -> str:
    return f"restored-{hashlib.sha256(str(folder).encode()).hexdigest()[:16]}"


def _static_pv(view: View, folder: Folder, size: int | None) -> Obj:
    """Of no class and no provisioner, so that nothing ever reclaims it."""
    return {
        "apiVersion": "v1",
        "kind": kinds.PV.name,
        "metadata": {"name": _pv_name(folder), "annotations": {EXPORT_ANNOTATION: folder.export}},
        "spec": {
            "accessModes": ["ReadWriteMany"],
            "capacity": {"storage": f"{max(math.ceil((size or 0) / _GIB), 1)}Gi"},
            "mountOptions": mount_options_by_server(view).get(folder.server, []),
            "nfs": {"server": folder.server, "path": folder.path},
            "storageClassName": "",
        },
    }
