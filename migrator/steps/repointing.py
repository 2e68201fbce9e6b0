"""Checks, through real mounts, that a new address shows a volume's files."""

from contextlib import closing

from migrator.model.errors import BlockedError
from migrator.steps.context import AppRun
from migrator.steps.replacements import lacking_replacement, write_static

_PATIENCE_WITH_THE_OLD_ADDRESS = 45.0


def repoint(job: AppRun) -> None:
    volumes = lacking_replacement(job, "repoint")
    new = {v.pv: v.folder_under(job.plan.install_named(v.install)) for v in volumes}
    seen = job.run.mounts.inspect(list(new.values()))
    moved = [volume.folder for volume in volumes if volume.folder != new[volume.pv]]
    if moved:
        hasty = job.run.new_mover("job", job.waiter.at_most(_PATIENCE_WITH_THE_OLD_ADDRESS))
        with closing(hasty):
            seen = seen | hasty.inspect(moved)
    for volume in volumes:
        there, here = seen[new[volume.pv]], seen[volume.folder]
        doubt = None
        if not there.exists or there.problem:
            doubt = there.problem or "there is no such folder"
        elif here.exists and here.inode != there.inode:
            doubt = f"it is another folder than {volume.source}, which still answers"
        elif not here.exists and there.empty:
            doubt = f"it is empty, and {volume.source} does not answer to say whether it should be"
        if doubt:
            raise BlockedError(
                f"{volume.claim_ref} cannot be pointed at {new[volume.pv]}: {doubt}.",
                "Check --nfs-server and --nfs-path. If the files are not there yet, take the route "
                "copy; for a volume that is rightly empty, the route empty.",
            )
        if not here.exists:
            job.warn(
                f"{volume.source} does not answer, so {new[volume.pv]} was not compared with it."
            )
    for volume in volumes:
        write_static(job, volume)
