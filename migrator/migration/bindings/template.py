"""Points the pod templates that mount an inline volume at one of its folders."""

from functools import partial

from migrator.migration.bindings.binding import Binding
from migrator.migration.context import AppMove, other_side
from migrator.model import kinds
from migrator.model.errors import MigrateError
from migrator.model.folders import Folder
from migrator.model.objects import Kind, Obj, Ref, uid_of
from migrator.model.plan import Volume
from migrator.planning.view import View
from migrator.state.records import Side
from migrator.workloads.consumers import Workload
from migrator.workloads.inline import mounts_of, patch_for
from migrator.workloads.pods import is_finished
from migrator.workloads.recipes import is_finished_job


class TemplateBinding(Binding):
    """A workload's pod template. One edit moves all of the app's inline volumes in it."""

    def __init__(self, move: AppMove, workload: Obj) -> None:
        super().__init__(move.cluster, Ref.of(workload))
        self._move = move
        self._workload = workload

    def is_on(self, side: Side) -> bool:
        """As it was last read or written."""
        return not patch_towards(self._move, side, self._workload)

    def point_at(self, side: Side) -> None:
        edit = partial(patch_towards, self._move, side)
        self._workload = self.cluster.update(self.ref, uid_of(self._workload), edit)
        if not self.is_on(side):
            raise MigrateError(
                f"{self.ref} reads back with its {other_side(side)} folder after it was edited.",
                "Find the admission webhook that resets it, and exempt this workload.",
            )


def folder_on(side: Side, volume: Volume) -> Folder:
    assert volume.new_folder, "the plan gives each inline volume one"
    return volume.new_folder if side == "new" else volume.folder


def patch_towards(move: AppMove, side: Side, obj: Obj) -> Obj | None:
    return patch_for(
        obj, ((folder_on(other_side(side), v), folder_on(side, v)) for v in move.inline)
    )


def users_on(move: AppMove, side: Side, volume: Volume) -> list[Workload]:
    """The workloads that mount that side's folder right now, by their template or by a pod."""
    folder = folder_on(side, volume)
    view = View(move.run.snapshots.around([], move.app.namespaces), move.plan.id)
    return [
        workload
        for workload in dict.fromkeys(view.consumers.inline.at_or_inside(folder))
        if any(mounts_of(member, folder) and not _is_over(member) for member in workload.members)
    ]


def _is_over(obj: Obj) -> bool:
    return is_finished(obj) or is_finished_job(obj)


def templates_on(move: AppMove, side: Side) -> list[TemplateBinding]:
    """Those that still have an inline volume on that side. A bare pod has no template."""
    users = {w.ref: w for volume in move.inline for w in users_on(move, side, volume)}
    return [TemplateBinding(move, w.obj) for ref, w in users.items() if ref.kind != kinds.POD]


def wait_for_jobs(move: AppMove) -> None:
    """A CronJob's running Job cannot be edited, and would restart on the folder that is left."""

    def obstacle() -> str | None:
        running = (
            member
            for volume in move.inline
            for workload in users_on(move, move.record.side, volume)
            for member in workload.members
            if Kind.of(member) == kinds.JOB and not is_finished_job(member)
        )
        return next((f"{Ref.of(one)} still runs" for one in running), None)

    move.waiter.until(
        f"the Jobs of {move.app.name} to finish",
        obstacle,
        "Let it finish or delete it, then run the command again.",
    )
