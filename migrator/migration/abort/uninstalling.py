"""Removes what the run installed, and nothing that was there before or that others need."""

from collections.abc import Iterator

from migrator.migration.abort import copies
from migrator.migration.context import Run
from migrator.migration.prepare import helm
from migrator.model import kinds
from migrator.model.objects import Obj, Ref, dig, uid_of
from migrator.model.plan import Install, Plan
from migrator.model.storage import folder_of, provisioner_of
from migrator.provisioners.catalog import DESTINATIONS
from migrator.state.store import Store, stored_runs


def uninstall(run: Run) -> None:
    others = [store for found, store in stored_runs(run.cluster).items() if found != run.plan.id]
    doomed, needed = [], set()
    for install in run.plan.provisioners:
        if user := next(_users(run, install, others), None):
            run.warn("abort", f"The provisioner {install.provisioner} stays: {user}.")
            needed |= set(_parts(run, run.plan, install))
        else:
            doomed.append(install)
    ours = {install.provisioner for install in doomed}
    for plan in (store.stored_plan() for store in others):
        theirs = (install for install in plan.provisioners if install.provisioner not in ours)
        needed |= {ref for install in theirs for ref in _parts(run, plan, install)}
    for install in doomed:
        if run.options.install == "helm":
            _remove_release(run, install)
            continue
        for ref in reversed(_parts(run, run.plan, install)):
            if ref not in needed and (live := run.cluster.get(ref)):
                _remove(run, live)


def _users(run: Run, install: Install, others: list[Store]) -> Iterator[str]:
    is_server = run.destination.has_own_storage
    for storage_class in run.cluster.items(kinds.STORAGE_CLASS):
        if storage_class["provisioner"] == install.provisioner:
            yield f"{Ref.of(storage_class)} names it"
    for pv in run.cluster.items(kinds.PV):
        folder = folder_of(pv["spec"])
        if install.provisioner in (provisioner_of(pv), dig(pv, "spec", "csi", "driver")) or (
            is_server and folder and folder.server == install.server
        ):
            yield f"{Ref.of(pv)} needs it"
    for store in others:
        plan = store.stored_plan()
        names = {other.provisioner for other in plan.installs}
        if install.provisioner in names and not store.run().finalized:
            yield f"the plan {plan.id} needs it"
    if is_server and copies.remaining(run):
        yield "it is the server that holds the copies"


def _parts(run: Run, plan: Plan, install: Install) -> list[Ref]:
    destination, version = DESTINATIONS[plan.options.to], run.cluster.identity.version
    return [Ref.of(manifest) for manifest in destination.manifests(install, plan.options, version)]


def _remove(run: Run, live: Obj) -> None:
    ref = Ref.of(live)
    by_hand = f"`kubectl delete {ref.kubectl}`"
    if not run.store.is_younger_than_the_run(live):
        run.warn("abort", f"{ref} stays: it was there before this run.")
    elif ref.kind == kinds.PVC and run.destination.has_own_storage:
        run.warn("abort", f"{ref} stays: it is the server's disk. To free it, run {by_hand}.")
    elif not run.cluster.may("delete", ref.kind, ref.namespace):
        run.warn("abort", f"{ref} is not needed, but this login may not delete it. Run {by_hand}.")
    else:
        run.cluster.delete(ref, uid_of(live))


def _remove_release(run: Run, install: Install) -> None:
    release = run.destination.helm_release(install, run.options, run.cluster.identity.version)
    revisions = helm.revisions_of(release, run.cluster)
    if not all(map(run.store.is_younger_than_the_run, revisions)):
        run.warn("abort", f"The Helm release {release.name} stays: it was there before this run.")
    elif revisions:
        helm.uninstall_release(release, run.cluster, run.waiter)
