"""Makes the new folders that the plan has named itself, where no provisioner is involved."""

import posixpath
import threading

from migrator.migration.context import AppMove
from migrator.migration.stage.replacements import current_record, lacking_replacement, point_at
from migrator.model.errors import BlockedError
from migrator.model.folders import Folder, clean_path
from migrator.model.plan import App, Plan, Volume
from migrator.routes import Does

_recording = threading.Lock()


def needing_one(plan: Plan, app: App) -> list[Volume]:
    return [v for v in plan.volumes_of(app) if v.new_folder and not v.does(Does.REPOINT)]


def make_them(move: AppMove) -> None:
    lacking = lacking_replacement(move, Does.WRITE_STATIC_PV | Does.EDIT_TEMPLATES)
    for volume in needing_one(move.plan, move.app):
        if volume.new_folder and volume in lacking:
            if volume.follows:
                _require_a_real_part(move, volume)
            elif not current_record(move, volume):
                _make_empty(move, volume, volume.new_folder)
            point_at(move, volume, volume.new_folder)


def _make_empty(move: AppMove, volume: Volume, folder: Folder) -> None:
    move.cluster.before_write()
    move.run.mover.make_folder(folder)
    facts = move.run.mover.inspect([folder])[folder]
    if facts.problem or not facts.exists:
        raise BlockedError(
            f"{folder} cannot be used for {volume.claim_ref}: "
            f"{(facts.problem or 'it was made, and is not there').rstrip('.')}.",
            "Look at it on the server. --path-map EXPORT=DISK says where an export lies on disk.",
        )
    if not facts.empty or facts.real_path not in (None, folder.path):
        with _recording:
            move.run.store.update_run(occupied=sorted({*move.run.store.run().occupied, folder}))
        cause = "is reached through a link" if facts.empty else "is not empty"
        raise BlockedError(
            f"{folder} {cause}, so {volume.claim_ref} is not copied there.",
            "If it is your own copy of the volume, run `migrate plan --refresh --route repoint`. "
            "Otherwise move it away and run this again, or have `migrate plan --refresh` choose "
            "another name.",
        )


def _require_a_real_part(move: AppMove, volume: Volume) -> None:
    """A link is copied as a link, and would lead elsewhere from the new folder."""
    whole = next(other.folder for other in move.volumes() if other.pv == volume.follows)
    if whole.path == volume.folder.path:
        return
    seen = move.run.mover.inspect([whole, volume.folder])
    part = posixpath.relpath(volume.folder.path, whole.path)
    if seen[volume.folder].real_path != clean_path(f"{seen[whole].real_path}/{part}"):
        raise BlockedError(
            f"{volume.source} is missing or is a link, so a copy of {whole} would not hold the "
            f"files of {volume.claim_ref}.",
            f"Look at it on the server, or set `{volume.claim}: skip` under claim-routes.",
        )
