"""Keeps what a sync-back replaces or deletes in an old folder, until `finalize`."""

import hashlib
import posixpath

from migrator.migration.context import AppRun
from migrator.model.folders import Folder
from migrator.model.plan import Volume


def folders_for(job: AppRun, volumes: list[Volume]) -> dict[str, Folder]:
    """By PV. Each lies beside the real folder, so that files are renamed and not copied."""
    facts = job.run.mover.inspect([volume.folder for volume in volumes])

    def beside(volume: Volume) -> Folder:
        parent = posixpath.dirname(facts[volume.folder].real_path or volume.folder.path)
        digest = hashlib.sha256(volume.pv.encode()).hexdigest()[:12]
        name = f"nfs-migrator-replaced-{job.plan.id}-{digest}"
        return volume.folder._replace(path=posixpath.join(parent, name))

    return {volume.pv: beside(volume) for volume in volumes}


def delete(job: AppRun) -> None:
    for pv, folder in job.record.replaced_files.items():
        job.cluster.before_write()
        job.run.mover.remove_folder(folder)
        job.update(replaced_files={k: v for k, v in job.record.replaced_files.items() if k != pv})
        job.note(f"deleted {folder}")
