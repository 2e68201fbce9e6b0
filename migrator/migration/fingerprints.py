"""Whether a folder is as it was when its fingerprint was taken."""

import threading

from migrator.migration.context import Run
from migrator.model.errors import BlockedError
from migrator.model.folders import Folder
from migrator.transfer.fingerprints import Fingerprint
from migrator.transfer.mover import Recheck


def recheck(
    run: Run, folder: Folder, fingerprint: str | None, cancel: threading.Event, quick: bool = False
) -> Recheck:
    """Each mover sees a folder in its own way, so only the one that took it can compare it."""
    if not fingerprint:
        return Recheck(changed=True)
    if (mover := Fingerprint.parse(fingerprint).mover) != run.options.mover:
        raise BlockedError(
            f"Only the mover that made the copy of {folder} can tell whether it has changed since.",
            f"Repeat this command with --mover {mover}.",
        )
    return run.mover.recheck(folder, fingerprint, cancel, quick=quick)
