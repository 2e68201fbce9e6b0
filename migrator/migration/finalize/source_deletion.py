"""The only code that removes source data."""

from functools import lru_cache

from migrator.migration.context import AppRun, Run
from migrator.migration.cutover.late_writes import CANNOT_TELL
from migrator.migration.fingerprints import recheck
from migrator.migration.storage import templates
from migrator.model.errors import BlockedError
from migrator.model.folders import Folder, FolderIndex, is_within
from migrator.model.kinds import PV
from migrator.model.objects import dig, name_of, phase_of
from migrator.model.plan import Volume
from migrator.model.storage import claim_key_of, folder_of
from migrator.planning.view import View
from migrator.routes import Does

_KEEP = "Finalize without --delete-source-data, and remove the folder by hand once you are sure."


def sources_to_delete(job: AppRun) -> list[Volume]:
    record = job.record
    copied = job.volumes(Does.COPY_DATA) if record.side == "new" else []
    return [volume for volume in copied if volume.pv not in record.sources_deleted]


class Neighbours:
    """Every volume's folder, by its written and its real path.

    Servers are not told apart: two addresses may be one machine.
    """

    def __init__(self, run: Run, view: View) -> None:
        named = [(f"the PV {name_of(pv)}", folder_of(pv["spec"])) for pv in view.user_pvs]
        named += [(w.name, f) for f, w in view.consumers.inline_mounts if not w.is_spent]
        folders = [(name, folder) for name, folder in named if folder]
        exports = {volume.folder.root for volume in run.plan.volumes if volume.does(Does.COPY_DATA)}
        exports |= {i.root for i in run.plan.installs if not run.destination.has_own_storage}
        exports |= {volume.new_folder.root for volume in run.plan.volumes if volume.new_folder}
        # A link can only lead to the data from an export that the mover reaches.
        reachable = {
            folder: folder._replace(export=export.path)
            for _, folder in folders
            for export in exports
            if folder.server == export.server and is_within(folder.path, export.path)
        }
        facts = run.mover.inspect(list(set(reachable.values())))
        self._index: FolderIndex[str] = FolderIndex()
        for name, folder in folders:
            self._index.add(_anywhere(folder.path), name)
            if folder in reachable:
                seen = facts[reachable[folder]]
                if seen.exists is None:
                    raise BlockedError(
                        f"Cannot tell where {folder} of {name} really lies: {seen.problem}.", _KEEP
                    )
                self._index.add(_anywhere(seen.real_path or folder.path), name)

    def first_overlapping(self, path: str, but: str) -> str | None:
        return next(
            (name for name in self._index.overlapping(_anywhere(path)) if name != but), None
        )


@lru_cache(maxsize=1)
def neighbours_in(run: Run, view: View) -> Neighbours:
    return Neighbours(run, view)


def _anywhere(path: str) -> Folder:
    return Folder.at("", path)


def check_deletable(job: AppRun, volume: Volume, neighbours: Neighbours) -> None:
    if doubt := _doubt(job, volume, neighbours):
        raise BlockedError(
            f"{volume.source} of {volume.claim_ref} will not be deleted: {doubt}.",
            f"{_KEEP} {_the_others(job)}",
        )


def _the_others(job: AppRun) -> str:
    return f"To delete the other apps' sources first, add --exclude {job.app.whole}."


def _doubt(job: AppRun, volume: Volume, neighbours: Neighbours) -> str | None:
    mover, replacement = job.run.mover, job.replacement(volume)
    if volume.is_inline:
        if not templates.users_on(job, "new", volume):
            return "no workload mounts the copy any more"
    else:
        claim = job.cluster.get(volume.claim_ref)
        if dig(claim, "spec", "volumeName") != replacement.pv or phase_of(claim or {}) != "Bound":
            return "the claim is no longer bound to the copy"
    # A busy controller leaves a PV Bound for a while to the claim that it has lost.
    old = job.cluster.get(PV.ref(volume.pv))
    if old and phase_of(old) == "Bound" and claim_key_of(old) != volume.claim:
        return f"its PV {volume.pv} is bound again"
    facts = mover.inspect([volume.folder, replacement.folder])
    source, copy = facts[volume.folder], facts[replacement.folder]
    if not copy.exists:
        return f"the copy {replacement.folder} cannot be found"
    if source.problem or source.exists is None:
        return source.problem or "it cannot be inspected"
    if not source.exists:
        return None
    if copy.empty and not source.empty:
        return f"the copy {replacement.folder} is empty"
    for path in {volume.folder.path, source.real_path or volume.folder.path}:
        if other := neighbours.first_overlapping(path, but=f"the PV {volume.pv}"):
            raise BlockedError(
                f"{volume.source} of {volume.claim_ref} will not be deleted: it overlaps the "
                f"folder of {other}.",
                "Finalize without --delete-source-data, and keep the folder: it is in use. "
                + _the_others(job),
            )
    if late := job.record.late_writes.get(volume.pv):
        return late.removesuffix(".")
    fingerprint = job.record.source_fingerprints.get(volume.pv)
    seen = recheck(job.run, volume.folder, fingerprint, job.cancel)
    if seen.changed is None:
        if mover.differences(volume.folder, replacement.folder, job.cancel):
            return CANNOT_TELL
        seen = recheck(job.run, volume.folder, fingerprint, job.cancel, quick=True)
    if not seen.changed:
        return None
    if volume.pv in job.record.sources_being_deleted:
        return (
            "its deletion was cut short or still runs on the server, and what is left cannot be "
            "told from new writes"
        )
    names = f" ({', '.join(seen.paths)})" if seen.paths else ""
    return f"it has changed since the cutover{names}, so it holds something that the copy lacks"


def delete_sources(job: AppRun) -> None:
    for volume in sources_to_delete(job):
        # Other apps' work has taken time since the first check.
        check_deletable(job, volume, neighbours_in(job.run, job.run.view()))
        job.update(sources_being_deleted=[volume.pv])
        job.cluster.before_write()
        job.run.mover.remove_folder(volume.folder)
        job.update(sources_deleted=[*job.record.sources_deleted, volume.pv])
        job.note(f"deleted {volume.source}")
