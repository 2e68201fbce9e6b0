"""Deletes the folders that the run has made, where they hold nothing unique."""

from migrator.migration.context import Run
from migrator.migration.disposal.judge import judge_of
from migrator.model.locations import PvRoot
from migrator.model.units import listed
from migrator.routes import Does
from migrator.state.records import VolumeRecord


def remaining(run: Run) -> dict[str, VolumeRecord]:
    """By the old PV's name. A repointed PV has no folder of its own."""
    records = ((name, run.store.volume(name)) for name in run.store.names("volume"))
    return {
        name: record
        for name, record in records
        if record and record.holds(Does.NEW_FOLDER) and not record.is_deleted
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
    run.view(max_age=0)
    apps = {volume.pv: volume.app for volume in run.plan.volumes}
    for old, record in records.items():
        if record.evidence and apps.get(old):
            why = f"{apps[old]} has run on it. `migrate prune` says whether it can go"
            run.warn("abort", f"The copy {record.folder} stays: {why}.")
            continue
        judge = judge_of(run, old)
        ruling = judge.ask_about(old, record.folder)
        if ruling.obstacle:
            why = f"{ruling.obstacle.cause}. {ruling.advice}".rstrip()
            run.warn("abort", f"The copy {record.folder} stays: {why}")
            continue
        if isinstance(record.folder, PvRoot):
            words = judge.reclaim(ruling, record.folder, record.pv_uid)
        elif run.destination.has_own_storage:  # Each is an export, which no client can remove.
            words = f"{record.folder} is not needed, and goes when the server's disk is deleted"
        else:
            run.cluster.before_write()
            judge.remove(ruling)
            words = f"deleted {record.folder}"
        run.store.save(f"volume/{old}", record.model_copy(update={"is_deleted": True}))
        run.reporter.note("abort", words)


def _name_replaced_files(run: Run) -> None:
    records = filter(None, map(run.store.volume, run.store.names("volume")))
    if kept := [str(folder) for record in records for folder in record.replaced_files.values()]:
        words = "What sync-backs and second copies replaced stays in"
        run.warn("abort", f"{words} {listed(kept, len(kept))}.")
