"""Whether a folder is as it was when its fingerprint was taken."""

from migrator.model.errors import BlockedError
from migrator.model.folders import Folder
from migrator.steps.context import Run
from migrator.transfer.mover import mover_behind


def is_unchanged(run: Run, folder: Folder, fingerprint: str | None) -> bool:
    """Each mover sees a folder in its own way, so only the one that took it can compare it."""
    if fingerprint and (mover := mover_behind(fingerprint)) != run.options.mover:
        raise BlockedError(
            f"Only the mover that made the copy of {folder} can tell whether it has changed since.",
            f"Repeat this command with --mover {mover}.",
        )
    return run.mover.fingerprint(folder) == fingerprint
