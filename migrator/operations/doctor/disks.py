"""Looks at the exports over SSH. Reads only."""

import threading
from contextlib import closing
from typing import TYPE_CHECKING

from migrator.diagnosis.checks.folders import bound_folders, shared_folders, stray_folders
from migrator.diagnosis.observed import Gap, Observed
from migrator.model.errors import MigrateError, UsageError
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.reporting import Reporter
from migrator.model.units import count, format_duration
from migrator.model.waiting import Waiter
from migrator.planning.exports import export_of_class
from migrator.provisioners.legacy import origin_of

if TYPE_CHECKING:
    from migrator.transfer.mover import Mover

# The cause of an outage must not wait long for a server that is only looked at.
_PATIENCE_WITH_SSH = 15.0
_PATH_MAP = "--sudo gives more rights; --path-map EXPORT=DISK says where an export lies on disk."


def look_at_folders(
    observed: Observed, options: Options, reporter: Reporter, measure_for: float
) -> None:
    """Only on the servers that a provisioner uses."""
    bound = bound_folders(observed)
    exports = {folder.root for pv, folder in bound if observed.is_nfs(origin_of(pv) or "")}
    exports |= {
        export for one in observed.classes if (export := export_of_class(observed.view, one))
    }
    if not exports:
        return
    # Loaded late: checking a dump should not wait for the SSH library.
    from migrator.transfer.movers import open_mover

    out_of_time = threading.Event()
    with closing(open_mover(options, None, Waiter(_PATIENCE_WITH_SSH, out_of_time), {})) as mover:
        for server in sorted({export.server for export in exports}):
            reporter.note("", f"Looking at the folders: {mover.describe(server)}")
            try:
                _inspect(
                    observed, mover, [folder for _, folder in bound if folder.server == server]
                )
                for export in sorted(export for export in exports if export.server == server):
                    observed.disk.children += mover.listing(export).folders
            except UsageError:
                raise
            except MigrateError as error:
                observed.gaps.append(
                    Gap(f"folders on {server}", error.message, error.fix or _PATH_MAP)
                )
        timer = threading.Timer(measure_for, out_of_time.set)
        timer.start()
        try:
            _measure(observed, mover)
        except MigrateError as error:
            late = f"measuring took over {format_duration(measure_for)}", "Raise --measure-for."
            why = late if out_of_time.is_set() else (error.message, error.fix or _PATH_MAP)
            observed.gaps.append(Gap("folder sizes", *why))
        finally:
            timer.cancel()


def _inspect(observed: Observed, mover: "Mover", folders: list[Folder]) -> None:
    unknown = []
    for folder, facts in mover.inspect(folders).items():
        if facts.problem or facts.exists is None:
            unknown.append(f"{folder}: {facts.problem or 'the probe failed'}")
        elif facts.exists:
            observed.disk.real_paths[folder] = facts.real_path or folder.path
        else:
            observed.disk.missing.add(folder)
    if unknown:
        observed.gaps.append(Gap(count(len(unknown), "volume folder"), unknown[0], _PATH_MAP))


def _measure(observed: Observed, mover: "Mover") -> None:
    seen = set(observed.disk.real_paths.values())
    shared = [folder for folder in shared_folders(observed) if folder.path in seen]
    for folders in (stray_folders(observed), shared):
        facts = mover.inspect(folders, measure=True)
        observed.disk.sizes |= {folder: found.bytes for folder, found in facts.items()}
