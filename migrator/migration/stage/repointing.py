"""Checks, through real mounts, that a new address shows a volume's files."""

import threading
import time
from contextlib import closing
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from migrator.migration.context import AppRun, Run
from migrator.migration.stage.replacements import lacking_replacement, write_static
from migrator.model.errors import BlockedError
from migrator.model.folders import Folder
from migrator.model.parallel import each
from migrator.model.plan import App, Plan, Volume
from migrator.routes import Does
from migrator.transfer.mover import FolderFacts

_PATIENCE_WITH_THE_OLD_ADDRESS = 45.0
_SIGHT_LIFETIME = 300.0


class _Sight(NamedTuple):
    """One volume's folder, at its old address and at its new one."""

    here: FolderFacts
    there: FolderFacts
    taken: float


_sights: WeakKeyDictionary[Run, dict[str, _Sight]] = WeakKeyDictionary()
_looking = threading.Lock()


def repoint(job: AppRun) -> None:
    volumes = lacking_replacement(job, Does.WRITE_STATIC_PV)
    for volume in volumes:
        here, there, _ = _sight_of(job.run, volume)
        new = _new_folder(job.run, volume)
        if doubt := _doubt(volume, here, there):
            raise BlockedError(
                f"{volume.claim_ref} cannot be pointed at {new}: {doubt.rstrip('.')}.",
                "Check --nfs-server and --nfs-path. If the files are not there yet, take the route "
                "copy; for a volume that is rightly empty, the route empty.",
            )
        if not here.exists:
            job.warn(f"{volume.source} {_absence(here)}, so {new} was not compared with it.")
    for volume in volumes:
        write_static(job, volume, compared=bool(_sight_of(job.run, volume).here.exists))


def at_new_addresses(plan: Plan, app: App) -> list[Volume]:
    repointed = plan.volumes_of(app, Does.WRITE_STATIC_PV)
    return [v for v in repointed if v.folder != v.folder_under(plan.install_named(v.install))]


def require_same_files(job: AppRun) -> None:
    """With the app stopped. A replica or a clone keeps inode numbers, but not the latest writes."""
    for volume in at_new_addresses(job.plan, job.app):
        new = job.replacement(volume)
        listing = partial(job.run.mounts.fingerprint, cancel=job.cancel, quick=True)
        if new.compared and len(set(each(listing, [volume.folder, new.folder]))) > 1:
            raise BlockedError(
                f"{new.folder} is a copy of {volume.source} that lacks its latest changes, not "
                "another address of it.",
                f"Give {volume.claim} the route copy under claim-routes, and run `migrate plan "
                "--refresh`.",
            )


def old_folders(job: AppRun) -> dict[Folder, FolderFacts]:
    """Those of the repointed volumes whose address has changed, and may be dead by now."""
    return _glance(job.run, [volume.folder for volume in at_new_addresses(job.plan, job.app)])


def _glance(run: Run, folders: list[Folder]) -> dict[Folder, FolderFacts]:
    if not folders:
        return {}
    hasty = run.new_mover("job", run.waiter.at_most(_PATIENCE_WITH_THE_OLD_ADDRESS))
    with closing(hasty):
        return hasty.inspect(folders)


def _doubt(volume: Volume, here: FolderFacts, there: FolderFacts) -> str | None:
    if not there.exists or there.problem:
        return there.problem or "there is no such folder"
    if here.exists and here.inode != there.inode:
        return f"it is another folder than {volume.source}, which still answers"
    if not here.exists and there.empty:
        return f"it is empty, and {volume.source} {_absence(here)}"
    return None


def _absence(facts: FolderFacts) -> str:
    return "does not answer" if facts.exists is None else "is gone"


def _sight_of(run: Run, volume: Volume) -> _Sight:
    """One look serves all the volumes of an export: a dead address is waited for only once."""
    with _looking:
        sights = _sights.setdefault(run, {})
        if volume.pv not in sights or time.monotonic() - sights[volume.pv].taken > _SIGHT_LIFETIME:
            alike = [
                other
                for other in run.plan.volumes
                if (other.route, other.install) == (volume.route, volume.install)
                and other.folder.root == volume.folder.root
            ]
            sights |= _look(run, alike)
        return sights[volume.pv]


def _look(run: Run, volumes: list[Volume]) -> dict[str, _Sight]:
    seen = run.mounts.inspect([_new_folder(run, volume) for volume in volumes])
    seen |= _glance(run, [volume.folder for volume in volumes if volume.folder not in seen])
    now = time.monotonic()
    return {v.pv: _Sight(seen[v.folder], seen[_new_folder(run, v)], now) for v in volumes}


def _new_folder(run: Run, volume: Volume) -> Folder:
    return volume.folder_under(run.plan.install_named(volume.install))
