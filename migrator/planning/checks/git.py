"""Would a GitOps controller undo what the move changes in an object?"""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref
from migrator.model.storage import reclaim_policy_of
from migrator.planning.assessment import Assessment
from migrator.planning.manifest_edits import manifest_edits
from migrator.planning.view import View

AWAITS_GIT = Code("awaits-git", "warning", "Argo CD stays paused until Git has a change.")
POLICY_IN_GIT = Code(
    "policy-in-git", "error", "A GitOps controller would take Retain off an old PV.", waivable=True
)


def check(app: Assessment) -> Iterator[Finding]:
    for ref in dict.fromkeys(edit.ref for edit in manifest_edits(app)):
        yield from filter(None, [awaits_git(app.view, ref, "its cutover")])
    for volume in app.volumes:
        pv = app.view.snapshot.get(kinds.PV.ref(volume.pv))
        if pv and reclaim_policy_of(pv) != "Retain":
            for manager in app.view.holds.managers.syncing(pv)[:1]:
                yield POLICY_IN_GIT.at(
                    Ref.of(pv),
                    f"{manager} manages it, and would put {reclaim_policy_of(pv)} back in place "
                    "of Retain. Its files could then be erased when its PVC moves.",
                    "Commit `persistentVolumeReclaimPolicy: Retain` for it, let that sync, and "
                    f"plan again. If Git sets no policy, pass --accept {POLICY_IN_GIT.name}.",
                )


def awaits_git(view: View, ref: Ref, occasion: str) -> Finding | None:
    obj = view.snapshot.get(ref)
    if not (pauses := view.holds.until_git_agrees(obj) if obj else {}):
        return None
    return AWAITS_GIT.at(
        ref,
        f"Argo CD manages it, and it changes. So migrate keeps {', '.join(map(str, pauses))} "
        "paused until Git has that change, and no commit syncs meanwhile.",
        f"After {occasion}, commit what `migrate manifests --git` lists. The next `migrate "
        "apply` then resumes Argo CD.",
    )
