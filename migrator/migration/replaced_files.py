"""Keeps what a copy replaces or deletes in a folder that an app has run on, until `finalize`."""

import hashlib
import posixpath

from migrator.migration.context import AppMove
from migrator.migration.disposal.judge import judge_of
from migrator.model.folders import Folder
from migrator.model.locations import require_folder
from migrator.model.plan import Volume
from migrator.routes import Does
from migrator.state.records import Side


def folder_for(move: AppMove, volume: Volume, side: Side) -> Folder:
    """Recorded before it is used. It lies beside the real folder, so that files are renamed."""
    record = move.replacement(volume)
    folder = require_folder(move.copy_towards(side, volume).destination)
    if side not in record.replaced_files:
        real_path = move.mover(volume).inspect([folder])[folder].real_path or folder.path
        digest = hashlib.sha256(volume.pv.encode()).hexdigest()[:12]
        name = f"nfs-migrator-replaced-{move.plan.id}-{digest}" + "-new" * (side == "new")
        beside = folder._replace(path=posixpath.join(posixpath.dirname(real_path), name))
        move.update_replacement(volume, replaced_files=record.replaced_files | {side: beside})
    return move.replacement(volume).replaced_files[side]


def delete(move: AppMove) -> None:
    for volume in move.volumes(Does.HAS_COPY):
        record = move.run.store.volume(volume.pv)
        for side, folder in record.replaced_files.items() if record else ():
            judge = judge_of(move.run, volume.pv)
            ruling = judge.ask_about(volume.pv, folder, is_named=True)
            if obstacle := ruling.obstacle:
                move.warn(f"{folder} stays: {obstacle.cause}. `migrate prune` lists it.")
                continue
            move.cluster.before_write()
            judge.remove(ruling)
            others = dict(move.replacement(volume).replaced_files)
            del others[side]
            move.update_replacement(volume, replaced_files=others)
            move.note(f"deleted {folder}")
