"""Words what went wrong in a pod."""

from migrator.model.errors import MigrateError
from migrator.transfer import acls
from migrator.transfer.job.task import Task
from migrator.transfer.script import Record, printable
from migrator.transfer.troubles import explain, failure_in


def failure(task: Task, subject: str, records: list[Record], stderr: str) -> MigrateError:
    said = dict(reversed(records))
    if "trouble" in said:
        word, _, path = said["trouble"].partition(" ")
        cause, fix = explain(word, sees_disks=False)
        folder = printable(str(task.folders.get(path, path)))
        return MigrateError(f"{subject} failed: {folder} {cause}.", fix)
    source, destination = (
        task.folders.get(task.environment.get(side, "")) for side in ("source", "destination")
    )
    if known := acls.refusal(source, destination, said) or failure_in(subject, said, stderr):
        return known
    remarks = [line for line in stderr.splitlines() if line.strip()]
    return MigrateError(
        f"{subject} failed: {' | '.join(remarks[-3:]) or 'its Job ended without a word'}.",
        "Check that the export does not squash root, and that the mover's image has sh, rsync and "
        "BusyBox's or GNU's tools, then run the command again.",
    )
