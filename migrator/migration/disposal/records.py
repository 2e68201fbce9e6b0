"""The folders that runs have made or left, by their records."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TypeGuard

from migrator.diagnosis.leftovers import RunFolder, RunFolders
from migrator.model.folders import Folder, server_key
from migrator.model.locations import Location, PvRoot
from migrator.model.plan import Plan, Volume
from migrator.provisioners.catalog import DESTINATIONS
from migrator.routes import Does
from migrator.state.store import Store


class Records:
    def __init__(self, stores: Iterable[Store]) -> None:
        runs = ((store.stored_plan().by_pod(), store) for store in stores if store.started)
        self._runs = sorted(runs, key=lambda run: run[0].created)
        self._moved_to = {
            _place(volume.location): made.folder
            for plan, store in self._runs
            for volume in plan.volumes
            if volume.app and store.app(volume.app).side == "new"
            if (made := store.volume(volume.pv)) and not volume.does(Does.START_EMPTY)
            if not volume.follows
        }

    def folders(self) -> RunFolders:
        found = RunFolders()
        for plan, store in self._runs:
            volumes, options = {volume.pv: volume for volume in plan.volumes}, plan.options
            for pv in store.names("volume"):
                entries = self.entries_of(plan, store, pv, volume := volumes.get(pv))
                on_nfs = [entry for entry in entries if _is_on_a_server(entry)]
                found.entries += on_nfs
                if volume and not volume.install:
                    found.servers |= {entry.folder.server for entry in on_nfs}
                found.new_pvs |= {made.pv} if (made := store.volume(pv)) else set()
            found.exports += [v.folder.root for v in plan.on_nfs if v.provisioner and v.retain]
            if not DESTINATIONS[options.to].has_own_storage:
                found.exports += [install.export for install in plan.installs if install.export]
            old_servers = {volume.folder.server for volume in plan.on_nfs}
            if options.nfs_server and options.nfs_server not in old_servers:
                given = store.run().overrides.get("dest_ssh") or options.dest_ssh
                found.logins[options.nfs_server] = given or options.nfs_server
        found.entries.sort(key=lambda entry: entry.is_needed)
        return found

    def entries_of(
        self, plan: Plan, store: Store, pv: str, volume: Volume | None
    ) -> Iterator[RunFolder[Location]]:
        """`volume` is None, or of no app, once a refresh has taken it out of the plan."""
        made = store.volume(pv)
        if made is None or not made.holds(Does.LEAVE_FOLDER):
            return
        app = store.app(volume.app if volume and volume.app else "")
        is_needed = bool(volume and volume.app) and not (app.finalizing or store.run().finalized)
        claim = (volume and volume.claim) or pv
        entry = partial(
            RunFolder,
            plan_id=plan.id,
            claim=claim,
            is_needed=is_needed,
            pv=pv,
            lacks=tuple(made.lacks),
            excludes=tuple(made.excludes),
            other_cluster=(plan.cluster.context or "old") if plan.dest_cluster else None,
        )
        for kept in made.replaced_files.values():
            yield entry(kept, "replaced")
        proof = made.evidence
        if volume and (app.side == "new" or is_needed):
            is_copied = made.holds(Does.HAS_COPY) and app.side == "new"
            yield entry(
                volume.location,
                "old",
                counterpart=self._latest(made.folder) if is_copied else None,
                evidence=proof if proof and proof.left == "old" else None,
                receipt=store.receipt(pv),
                is_half_deleted=pv in app.sources_being_deleted,
            )
        # Once the run has ended, a copy that the operator made is not migrate's to call needless.
        if is_needed or (app.side == "old" and made.holds(Does.NEW_FOLDER)):
            yield entry(
                made.folder,
                "copy",
                counterpart=self._latest(volume.location) if volume else None,
                evidence=proof if proof and proof.left == "new" else None,
                seal=made.seal,
            )

    def _latest(self, folder: Location) -> Location:
        seen = set()
        while (place := _place(folder)) in self._moved_to and place not in seen:
            seen.add(place)
            folder = self._moved_to[place]
        return folder


def _is_on_a_server(entry: RunFolder[Location]) -> TypeGuard[RunFolder[Folder]]:
    return isinstance(entry.folder, Folder)


def _place(location: Location) -> tuple[str, str]:
    if isinstance(location, PvRoot):
        return "", location.pv
    return server_key(location.server), location.path
