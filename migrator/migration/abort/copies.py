"""Deletes the folders that the run has made, where they hold nothing unique."""

from migrator.migration.context import Run
from migrator.migration.finalize.finalizing import bound_claim
from migrator.migration.finalize.source_deletion import Neighbours
from migrator.migration.storage.removal import set_policy_unless_gone, wait_until_gone
from migrator.model.kinds import PV
from migrator.model.objects import Ref
from migrator.model.plan import Volume
from migrator.model.storage import provisioner_of, reclaim_policy_of
from migrator.model.units import listed
from migrator.model.well_known import is_scratch
from migrator.routes import Does, route_does
from migrator.state.records import VolumeRecord
from migrator.transfer.movers import remove_leftover_jobs


def remaining(run: Run) -> dict[str, VolumeRecord]:
    """By the old PV's name. A repointed PV has no folder of its own."""
    records = ((name, run.store.volume(name)) for name in run.store.names("volume"))
    return {
        name: record
        for name, record in records
        if record and route_does(record.route, Does.NEW_FOLDER) and not record.is_deleted
    }


def name_them(run: Run) -> None:
    _name_replaced_files(run)
    for record in remaining(run).values():
        run.reporter.note("abort", f"The copy {record.folder} stays.")
    if remaining(run):
        run.warn(
            "abort",
            "The copies stay on the server. To remove them: `migrate abort --delete-copies`.",
        )


def delete(run: Run) -> None:
    _name_replaced_files(run)
    if not (records := remaining(run)):
        return
    neighbours = Neighbours(run, run.view(max_age=0))
    volumes = {volume.pv: volume for volume in run.plan.volumes}
    for old, record in records.items():
        if doubt := _doubt(run, volumes.get(old), record, neighbours):
            run.warn("abort", f"The copy {record.folder} stays: {doubt}.")
            continue
        if not record.folder.is_on_nfs:
            words = _reclaim(run, record)
        elif run.destination.has_own_storage:  # Each is an export, which no client can remove.
            words = f"{record.folder} is not needed, and goes when the server's disk is deleted"
        else:
            run.cluster.before_write()
            run.mover.remove_folder(record.folder)
            words = f"deleted {record.folder}"
        run.store.save(f"volume/{old}", record.model_copy(update={"is_deleted": True}))
        run.reporter.note("abort", words)


def _reclaim(run: Run, record: VolumeRecord) -> str:
    ref = PV.ref(record.pv)
    pv = run.cluster.get(ref)
    if pv and not provisioner_of(pv):
        return f"{ref} is not needed, and has no provisioner that could erase it"
    if pv:
        # A claim through which a crashed command mounted the PV would keep it Bound.
        namespace, _ = record.folder.namespace_and_pv
        remove_leftover_jobs(run.options, run.cluster, run.waiter, namespace)
        set_policy_unless_gone(run.cluster, ref, record.pv_uid, "Delete")
        wait_until_gone(run.cluster, run.waiter, ref, record.pv_uid)
    return f"deleted {ref}"


def _doubt(run: Run, volume: Volume | None, record: VolumeRecord, others: Neighbours) -> str | None:
    if volume is None or volume.app is None:
        return "the plan no longer has its source"
    # A refreshed plan may have the volume in another app than the one that ran.
    for name in run.store.names("app"):
        if (app := run.store.app(name)).stopped_at and volume.pv in app.claim_uids:
            return f"{name} has run on it"
    if not record.folder.is_on_nfs:
        pv = run.cluster.get(PV.ref(record.pv))
        if pv is None or reclaim_policy_of(pv) == "Delete":
            return None
        if (claim := bound_claim(run, pv)) and not is_scratch(claim):
            return f"{Ref.of(claim)} has taken it"
    facts = run.mover.inspect([volume.folder, record.folder])
    source, copy = facts[volume.folder], facts[record.folder]
    if copy.problem or copy.exists is None:
        return copy.problem or "it cannot be inspected"
    if not copy.exists:
        return None
    if not copy.empty and (not source.exists or source.empty is not False):
        return f"its source {volume.source} is {'empty' if source.exists else 'gone'}"
    for path in {record.folder.path, copy.real_path or record.folder.path}:
        if other := others.first_overlapping(path, but=""):
            return f"it overlaps the folder of {other}"
    return None


def _name_replaced_files(run: Run) -> None:
    apps = map(run.store.app, run.store.names("app"))
    if kept := [str(folder) for app in apps for folder in app.replaced_files.values()]:
        run.warn("abort", f"What sync-backs replaced stays in {listed(kept, len(kept))}.")
