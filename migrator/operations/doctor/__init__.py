"""`doctor`: gathers what it may read, and has the checks judge it. Changes nothing."""

from collections.abc import Sequence

from migrator.diagnosis.observed import Gap, Observed
from migrator.model.options import Options
from migrator.model.reporting import Reporter
from migrator.operations.access import Access
from migrator.operations.doctor.disks import look_at_folders
from migrator.planning.dumps import read_dumps
from migrator.planning.view import View


def examine(
    access: Access,
    dumps: Sequence[str],
    options: Options,
    reporter: Reporter,
    *,
    folders: bool,
    measure_for: float,
) -> Observed:
    if dumps:
        observed = Observed(View(read_dumps(dumps)), is_dump=True)
        observed.gaps.append(Gap("pod logs", "a dump has none", "Run this against the cluster."))
    else:
        # Loaded late: the client takes longer to import than a dump takes to check.
        from migrator.operations.doctor.gathering import gather

        observed = gather(access.connect())
    if not folders:
        why_not = "--no-folders was given", "Leave that flag out."
    elif options.mover == "job":
        why_not = "doctor only reads, so it starts no Job", "Use --mover ssh."
    elif dumps and not options.ssh:
        why_not = "with a dump, no server is contacted unasked", "Pass --ssh [USER@]HOST."
    else:
        look_at_folders(observed, options, reporter, measure_for)
        return observed
    observed.gaps.append(Gap("folders", *why_not))
    return observed
