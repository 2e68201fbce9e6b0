"""Measures what is to be copied, and asks each mover whether it could copy that."""

from migrator.migration.context import AppMove, Measured, Run
from migrator.migration.preflight.source_folders import folder_findings
from migrator.migration.stage.replacements import current_record
from migrator.model.findings import Finding, for_app
from migrator.model.folders import Folder
from migrator.model.locations import Location, PvRoot
from migrator.model.plan import Volume, on_nfs
from migrator.planning.claim_settings import size_findings
from migrator.routes import Does
from migrator.transfer.mover import FolderFacts, Intent, Mover


def look_at_files(run: Run, moves: list[AppMove]) -> tuple[list[Finding], Measured]:
    copied = [(move, volume) for move in moves for volume in move.volumes(Does.COPY_DATA)]
    begun = {v.pv: record.folder for move, v in copied if (record := current_record(move, v))}
    findings: list[Finding] = []
    facts: dict[Location, FolderFacts] = {}
    intents: dict[tuple[str, bool], tuple[Mover, list[Intent]]] = {}
    volumes = [volume for _, volume in copied]
    readable = [volume for volume in volumes if volume.last_pass != "copy-all"]
    for mover, some in run.by_mover(readable):
        mover.expect_looks(volume.folder for volume in on_nfs(some))
        copies = [begun[volume.pv] for volume in some if volume.pv in begun]
        facts |= mover.inspect([*(volume.location for volume in some), *copies], measure=True)
    findings += folder_findings(readable, facts)
    usable = {
        v.pv: seen for v in readable if (seen := facts[v.location]).exists and not seen.problem
    }
    for volume in volumes:
        found, mover = usable.get(volume.pv), run.mover_for(volume)
        if found or volume.last_pass == "copy-all":
            there = facts.get(begun[volume.pv]) if volume.pv in begun else None
            intent = _intent(run, volume, found, there)
            intents.setdefault((mover.name, bool(volume.export)), (mover, []))[1].append(intent)
        findings += for_app(volume.app, size_findings(volume, found.bytes if found else None))
    apps = {str(volume.claim_ref): volume.app for volume in volumes}
    for mover, its_intents in intents.values():
        for finding in mover.preflight(its_intents):
            findings += for_app(apps.get(finding.object), [finding])
    copies_seen = ((pv, facts.get(begun[pv])) for pv in usable if pv in begun)
    return findings, Measured(
        {pv: seen.bytes for pv, seen in usable.items()},
        {pv: seen.files for pv, seen in usable.items()},
        frozenset(
            pv for pv, seen in copies_seen if seen and seen.exists is False and not seen.problem
        ),
    )


def _intent(
    run: Run, volume: Volume, seen: FolderFacts | None, there: FolderFacts | None
) -> Intent:
    root = run.plan.destination_of(volume)
    root = root if isinstance(root, Folder) else PvRoot(volume.claim_on("new").namespace, "new")
    subject = str(volume.claim_ref)
    if seen is None:
        return Intent(subject, volume.location, root, None, None, is_within_reach=False)
    size, files = seen.bytes, seen.files
    if there:  # What has arrived has taken its space already.
        size = size and max(size - (there.bytes or 0), 0)
        files = files and max(files - (there.files or 0), 0)
    return Intent(subject, volume.location, root, size, files, seen.largest_file)
