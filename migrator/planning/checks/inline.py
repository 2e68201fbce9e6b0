"""Can each workload be edited to mount an inline volume's new folder, and will that last?"""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, dig
from migrator.model.plan import Volume
from migrator.planning.assessment import Assessment
from migrator.routes import Does
from migrator.workloads.consumers import Workload
from migrator.workloads.inline import mounts_of
from migrator.workloads.pods import path_to_pod_spec, pod_spec_of, pod_specs_in

INLINE_FIXED = Code("inline-fixed", "error", "An edit of a template would not reach its pods.")
INLINE_UNDER_MANAGER = Code(
    "inline-under-manager",
    "error",
    "Helm or a controller would put an inline volume's old path back.",
    waivable=True,
)
EDIT_INLINE_PATH = Code(
    "edit-inline-path", "warning", "A manifest names an inline volume's old path."
)


def check(app: Assessment) -> Iterator[Finding]:
    for volume in (volume for volume in app.volumes if volume.is_inline and volume.new_folder):
        for workload in app.workloads:
            mounts = [
                mount
                for member in workload.members
                for folder in volume.known_folders
                for mount in mounts_of(member, folder)
            ]
            if mounts:
                yield from _about(app, volume, workload, mounts)


def _about(
    app: Assessment, volume: Volume, workload: Workload, mounts: list[Obj]
) -> Iterator[Finding]:
    if obstacle := _why_no_edit(workload, mounts):
        cause, fix = obstacle
        yield INLINE_FIXED.at(
            workload.name,
            f"It mounts {volume.source}, and {cause}.",
            f"{fix}, or set `{volume.claim}: skip` under claim-routes.",
        )
        return
    data = "the old address" if volume.does(Does.REPOINT) else "stale data"
    managers = app.view.holds.managers.describe(workload.obj)
    if managers := managers + [str(workload.operator)] * bool(workload.operator):
        yield INLINE_UNDER_MANAGER.at(
            workload.ref,
            f"{managers[0]} would put {volume.source} back, and the app would run on {data}.",
            "Keep it from syncing or upgrading until its source has the edits that `migrate "
            f"manifests --git` lists, and pass --accept {INLINE_UNDER_MANAGER.name}.",
        )
    yield EDIT_INLINE_PATH.at(
        workload.ref,
        f"Its volume {mounts[0].get('name')} moves with {volume.source} to {volume.new_folder}. "
        "Its old manifest, or "
        f"`kubectl rollout undo`, would put it back on {data}.",
        "After the cutover, make the edits that `migrate manifests --git` lists.",
    )


def _why_no_edit(workload: Workload, mounts: list[Obj]) -> tuple[str, str] | None:
    obj = workload.obj
    if any("nfs" not in mount for mount in mounts):
        return "migrate edits no inline CSI volume", "Make it an `nfs` volume"
    if any(".." in mount["nfs"]["path"].split("/") for mount in mounts):
        return "its path has `..` in it", "Write the path without"
    if workload.ref.kind == kinds.JOB:
        return "a Job's template cannot be changed", "Let it finish"
    has_one_template = list(pod_specs_in(obj)) in ([], [path_to_pod_spec(obj)]) and pod_spec_of(obj)
    if not has_one_template or (workload.ref.kind == kinds.POD and workload.operator):
        return "its operator writes that path", "Move the data by hand"
    if dig(obj, "spec", "paused"):
        return "while it is paused, its pods keep the old template", "Resume its rollout"
    if dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition"):
        return "the pods below its partition keep the old template", "Set the partition to 0"
    return None
