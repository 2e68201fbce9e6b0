"""The folders that runs have made or left, by their records."""

from collections.abc import Iterator
from functools import partial

from migrator.diagnosis.leftovers import RunFolder
from migrator.diagnosis.observed import Observed
from migrator.model.objects import uid_of
from migrator.model.plan import Plan, Volume
from migrator.provisioners.catalog import DESTINATIONS
from migrator.routes import Does, route_does
from migrator.state.store import Store


def note_runs(observed: Observed, stores: list[Store]) -> None:
    """Where several runs know a folder, the last entry counts."""
    runs = sorted(
        ((store.stored_plan().by_pod(), store) for store in stores), key=lambda run: run[0].created
    )
    successors: dict[str | None, str] = {
        volume.claim_uid: uid
        for plan, store in runs
        for volume in plan.volumes
        if volume.app and (uid := store.app(volume.app).claim_uids.get(volume.pv))
    }
    live = set(map(uid_of, observed.claims))
    mounting = {workload.name for _, workload in observed.view.consumers.inline_mounts}

    def lives_on(plan: Plan, volume: Volume) -> bool:
        """Each move gives the claim a new uid. One that someone else re-created is another."""
        if volume.is_inline:
            return any(
                mounting.intersection(app.workloads) for app in plan.apps if app.name == volume.app
            )
        uid, seen = volume.claim_uid, set()
        while uid not in live and uid in successors and uid not in seen:
            seen.add(uid)
            uid = successors[uid]
        return uid in live

    found: list[RunFolder] = []
    for plan, store in runs:
        for volume in plan.volumes:
            found += _folders_of(plan, store, volume, lives_on(plan, volume)) if volume.app else []
        observed.run_exports += [v.folder.root for v in plan.volumes if v.provisioner and v.retain]
        if not DESTINATIONS[plan.options.to].has_own_storage:
            observed.run_exports += [install.root for install in plan.installs]
    on_nfs = (entry for entry in found if entry.folder.is_on_nfs)
    observed.run_folders = sorted(on_nfs, key=lambda entry: entry.is_needed)


def _folders_of(plan: Plan, store: Store, volume: Volume, lives_on: bool) -> Iterator[RunFolder]:
    app, made = store.app(volume.app or ""), store.volume(volume.pv)
    if made is None or not route_does(made.route, Does.NEW_FOLDER):
        return
    is_needed = not (app.finalizing or store.run().finalized)
    entry = partial(RunFolder, plan_id=plan.id, claim=volume.claim or "", is_needed=is_needed)
    doubt = None if lives_on else "its claim or workload is gone"
    if volume.pv in app.late_writes:
        doubt = "it was written to after its last sync"
    is_copy = route_does(made.route, Does.COPY_DATA)
    if kept := app.replaced_files.get(volume.pv):
        yield entry(kept, "replaced", doubt="no other folder has these versions")
    if app.side == "new" or is_needed:
        fingerprint = app.source_fingerprints.get(volume.pv)
        why = doubt if is_copy and fingerprint else "its data was not copied"
        yield entry(volume.folder, "old", doubt=why, fingerprint=fingerprint)
    if app.side == "old" or is_needed:
        fingerprint = app.copy_fingerprints.get(volume.pv)
        if app.stopped_at and not fingerprint:
            doubt = "its app has run on it, and may have left writes there"
        yield entry(
            made.folder, "copy", doubt=doubt, fingerprint=fingerprint, original=volume.folder
        )
