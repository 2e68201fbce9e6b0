"""Gets fresh volumes from the new provisioner, through short-lived classes."""

import threading
from collections.abc import Callable
from weakref import WeakKeyDictionary

from migrator.cluster.client import Cluster
from migrator.migration.context import Run
from migrator.migration.storage.claims import is_pending
from migrator.model import kinds
from migrator.model.errors import MigrateError
from migrator.model.folders import is_within
from migrator.model.locations import Location
from migrator.model.objects import Obj, Ref, dig, phase_of
from migrator.model.plan import Deletion, Install
from migrator.model.storage import class_of, folder_of
from migrator.model.units import listed
from migrator.model.waiting import Waiter
from migrator.model.well_known import PLAN_LABEL, SCRATCH_LABEL, staging_class_prefix
from migrator.provisioners.places import Places, export_of_any_class, place_of
from migrator.transfer.mover import Mover
from migrator.transfer.script import printable

_SHARED = (
    "Run `migrate abort`, then plan again with a provisioner and parameters that give each volume "
    "a folder of its own."
)
_made: WeakKeyDictionary[Run, Places] = WeakKeyDictionary()
_placing = threading.Lock()


def scratch_labels(run: Run, purpose: str) -> dict[str, str]:
    return {PLAN_LABEL: run.plan.id, SCRATCH_LABEL: purpose}


def staging_class_name(run: Run, install: Install, deletion: Deletion) -> str:
    return f"{staging_class_prefix(run.plan.id)}{install.name}-{deletion}"


def ensure_staging_class(run: Run, install: Install, deletion: Deletion) -> str:
    """Its PVs are born Retain, bind at once, and get a folder of their own whatever the real
    class's pattern says."""
    destination = run.destination
    own = destination.class_parameters(install, deletion, {}, run.cluster.identity.version)
    given = run.options.class_parameter
    for move in run.plan.classes:
        if move.install == install.name and move.deletion == deletion:
            given = move.manifest.get("parameters", {})
    parameters = {k: v for k, v in given.items() if k.lower() not in destination.folder_parameters}
    name = staging_class_name(run, install, deletion)
    run.cluster.create(
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": kinds.STORAGE_CLASS.name,
            "metadata": {"name": name, "labels": scratch_labels(run, "staging")},
            "provisioner": install.provisioner,
            "parameters": own | parameters,
            "mountOptions": install.mount_options,
            "reclaimPolicy": "Retain",
        }
    )
    return name


def claim_manifest(ref: Ref, labels: dict[str, str], storage_class: str, like: Obj) -> Obj:
    """`like` is a claim's spec, which gives the size and the access modes."""
    return {
        "apiVersion": "v1",
        "kind": kinds.PVC.name,
        "metadata": {"name": ref.name, "namespace": ref.namespace, "labels": labels},
        "spec": {
            "storageClassName": storage_class,
            "accessModes": like["accessModes"],
            "resources": like["resources"],
        },
    }


def make_test_claim(
    cluster: Cluster, ref: Ref, labels: dict[str, str], storage_class: str, *, is_shared: bool
) -> None:
    """A tiny one, by which `prepare` and `verify` learn whether a class provisions."""
    modes = ["ReadWriteMany" if is_shared else "ReadWriteOnce"]
    spec = {"accessModes": modes, "resources": {"requests": {"storage": "1Mi"}}}
    cluster.create(claim_manifest(ref, labels, storage_class, spec))


def wait_until_provisioned(
    read: Callable[[Ref], Obj],
    waiter: Waiter,
    claim: Ref,
    what: str,
    fix: str,
    why_pending: Callable[[Obj], str],
    futile: Callable[[], bool] = lambda: False,
) -> Obj:
    """Returns the claim's PV. `read` raises for an object that is gone."""

    def obstacle() -> str | None:
        live = read(claim)
        return None if phase_of(live) == "Bound" else why_pending(live)

    waiter.until(what, obstacle, fix, futile=futile)
    return read(kinds.PV.ref(dig(read(claim), "spec", "volumeName")))


def wait_for_volume(run: Run, waiter: Waiter, claim: Ref, install: Install) -> Obj:
    """The PV that the run's provisioner made for the claim."""
    cluster = run.cluster
    return wait_until_provisioned(
        cluster.require,
        waiter,
        claim,
        f"{install.provisioner} to provision {claim}",
        f"Read the provisioner's log; `kubectl -n {install.namespace} get pods` finds it."
        if not install.is_taken_as_it_is
        else f"See `kubectl describe {claim.kubectl}`.",
        lambda live: cluster.last_warning(live) or f"it is {phase_of(live) or 'new'}",
        futile=lambda: is_pending(cluster.last_seen(kinds.PVC, claim.namespace).get(claim.name)),
    )


def own_folder(run: Run, install: Install, pv: Obj) -> Location:
    """The new PV's folder, provided that no other volume has any part in it."""
    folder = run.destination_at(install).volume_folder(install, pv)
    if folder is None:
        raise MigrateError(
            f"{Ref.of(pv)} from {install.provisioner} is no NFS volume.",
            "Run `migrate abort`, then plan again with --to class --dest-class NAME.",
        )
    if not (place := place_of(pv)):
        return folder
    export, where = _export_of(run, install, pv), folder_of(pv["spec"]) or "a volume"
    if export and folder_of(pv["spec"]) and is_within(export, place.folder.path):
        raise MigrateError(f"{Ref.of(pv)} was given {where}, the root of the export.", _SHARED)
    # Apps are staged side by side, and the view may be older than their new PVs.
    with _placing:
        made = _made.setdefault(run, Places())
        others = [*made.sharing(place, export)]
        made.add(place)
    for other in dict.fromkeys([*run.view().places.sharing(place, export), *others]):
        if run.cluster.get(kinds.PV.ref(other)):
            raise MigrateError(
                f"{Ref.of(pv)} was given {where}, which overlaps the PV {other}.",
                _SHARED,
            )
    return folder


def _export_of(run: Run, install: Install, pv: Obj) -> str | None:
    if install.export:
        return install.path
    storage_class = run.view().storage_class(class_of(pv))
    export = export_of_any_class(storage_class, run.view().provisioners) if storage_class else None
    return export.path if export else None


def require_empty(mover: Mover, folders: list[Location]) -> None:
    """The mover must see each new folder, or it would copy to some other place."""
    for folder, facts in mover.inspect(folders).items():
        if facts.problem or not facts.exists:
            raise MigrateError(
                f"The provisioner made {folder}, but {mover.describe(folder.server)} does not "
                f"show it{f': {facts.problem}' if facts.problem else ''}.",
                "If the export's path is not its path on the server's disk, pass --path-map "
                "EXPORT=DISK.",
            )
        if not facts.empty:
            names = mover.listing(folder).names
            raise MigrateError(
                f"The new folder {folder} is not empty, and a copy would delete what is in it: "
                f"{listed([printable(name) for name in names]) or 'a link or a special file'}.",
                f"Find out whose files they are. {_SHARED}",
            )
