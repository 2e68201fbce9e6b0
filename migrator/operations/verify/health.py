"""Compares the cluster with a plan and the records of its run. Reads only."""

import math
from collections.abc import Iterator
from contextlib import suppress

from migrator.migration.bindings.template import folder_on
from migrator.migration.context import AppMove, Run, other_side
from migrator.migration.cutover.twins import why_it_runs
from migrator.migration.live.one_writer import idle_side
from migrator.model import kinds
from migrator.model.errors import WaitTimeoutError
from migrator.model.objects import Obj, Ref, dig, is_terminating, labels_of, phase_of, uid_of
from migrator.model.plan import ClassMove, Volume
from migrator.model.storage import class_of, provisioner_of, reclaim_policy_of
from migrator.model.units import count
from migrator.model.well_known import PLAN_LABEL
from migrator.operations.verify.results import Check, failed, passed, skipped
from migrator.planning.assessment import workloads_using
from migrator.planning.view import View
from migrator.routes import Does
from migrator.state.records import Side
from migrator.workloads.consumers import Workload
from migrator.workloads.inline import mounts_of
from migrator.workloads.pods import is_finished, is_ready, trouble_of

# Pods whose claims were Pending until their class was re-created may still be starting.
_PATIENCE_WITH_PODS = 60.0
_ASK_STATUS = "`migrate status` says how to go on."
_PASSING_KINDS = (f"{kinds.POD.name}/", f"{kinds.JOB.name}/")


def check_health(run: Run) -> list[Check]:
    checks: list[Check] = []

    def obstacle() -> str | None:
        view, *_ = [one.view(max_age=0) for one in run.in_each_cluster]
        checks[:] = [check for app in run.plan.apps for check in _check_app(AppMove(run, app))]
        checks.extend(_check_class(run, view, move) for move in run.plan.classes)
        failures = [check for check in checks if check.outcome == "failed"]
        only_slow = failures and all(check.name == "ready" for check in failures)
        return f"{failures[0].subject}: {failures[0].detail}" if only_slow else None

    with suppress(WaitTimeoutError):
        run.waiter.at_most(_PATIENCE_WITH_PODS).until("the workloads", obstacle, "")
    return checks


def _check_app(move: AppMove) -> Iterator[Check]:
    record, name = move.record, move.app.name
    if record.cutover or record.state in ("cutting-over", "failed"):
        detail = f"It is {record.state}" + (f": {record.error}" if record.error else ".")
        yield failed("state", name, detail, _ASK_STATUS)
        return
    if record.state in ("planned", "staged"):
        why = "blocked" if move.plan.is_blocked(move.app) else "not migrated yet"
        yield skipped("state", name, why)
        return
    view = move.run.on(record.side).view(max_age=math.inf)
    for volume in move.volumes():
        yield (_check_templates if volume.is_inline else _check_binding)(move, view, volume)
    if idle := idle_side(move.plan, move.app, record):
        yield _check_idle_side(move, idle)
    yield from _check_workloads(move.site(record.side), view)


def _check_idle_side(move: AppMove, side: Side) -> Check:
    name = move.app.on(side).name
    if side == "old" and not move.run.reaches_old:
        return skipped("one-writer", name, "the old cluster cannot be reached")
    if cause := why_it_runs(move, side):
        return failed("one-writer", name, cause, "Stop it, and pause what has started it.")
    return passed("one-writer", name, "still stopped")


def _check_workloads(move: AppMove, view: View) -> Iterator[Check]:
    record, name = move.whole.record, move.app.name
    workloads = {
        workload.name: workload
        for claim in move.app.claims
        for workload in view.consumers.of_claim(claim)
        if not workload.is_spent
    }
    workloads |= {w.name: w for w in workloads_using(view, move.inline, []) if not w.is_spent}
    for workload in workloads.values():
        yield _check_workload(move, workload)
    inline = {workload.name for _, workload in view.consumers.inline_mounts}
    shared = {w.name for claim in move.app.shared_claims for w in view.consumers.of_claim(claim)}
    for planned in move.app.workloads if record.state != "finalized" else ():
        known = planned in workloads or planned in inline or planned in shared
        if not known and not planned.startswith(_PASSING_KINDS):
            detail = "It is in the plan, but is gone or mounts none of the app's claims."
            yield failed("workload", planned, detail, "Deploy it again, unless that was meant.")
    for pause in move.run.store.pauses(move.run.pauses_key).pauses:
        if name in pause.apps:
            yield failed("workload", pause.hold.ref, "It is still paused.", _ASK_STATUS)


def _check_templates(move: AppMove, view: View, volume: Volume) -> Check:
    side = move.record.side
    right, stale = folder_on(side, volume), folder_on(other_side(side), volume)
    is_a_copy = (volume.follows or volume.pv) in {v.pv for v in move.volumes(Does.HAS_COPY)}
    for workload in view.consumers.inline.at_or_inside(stale):
        if mounts_of(workload.obj, stale) and not workload.is_spent:
            return failed(
                "template",
                workload.ref,
                f"It points back at {stale}"
                + f", so it runs on stale data. The current data is in {right}" * is_a_copy
                + ".",
                ("Stop it, copy over what it has written since, and make" if is_a_copy else "Make")
                + " the edits that `migrate manifests --git` lists."
                if side == "new"
                else f"Point it at {right}.",
            )
    return passed("template", volume.claim_ref, f"mounted from {right}")


def _check_binding(move: AppMove, view: View, volume: Volume) -> Check:
    record, ref = move.record, volume.claim_on(move.record.side)
    name, uid = move.pv_on(record.side, volume)
    claim, pv = view.snapshot.get(ref), view.snapshot.get(kinds.PV.ref(name))
    is_final = record.finalizing or record.state == "finalized"

    def wrong(detail: str, fix: str = f"See `kubectl describe {ref.kubectl}`.") -> Check:
        return failed("binding", ref, detail, fix)

    if claim is None and is_final:
        return skipped("binding", ref, "deleted since finalize")
    if claim is None or is_terminating(claim):
        return wrong("It was deleted.", f"Its data is on the PV {name}: bind a claim to that.")
    if (bound_to := dig(claim, "spec", "volumeName")) != name:
        return wrong(
            f"It is bound to {bound_to or 'nothing'}, not to {name}, which holds its data.",
            f"Find out who re-created it. Stop its pods, and bind it to {name} again.",
        )
    if pv is None or (uid and uid_of(pv) != uid) or is_terminating(pv):
        return wrong(f"Its PV {name} was deleted.")
    if phase_of(claim) != "Bound" or dig(pv, "spec", "claimRef", "uid") != uid_of(claim):
        return wrong(f"It is {phase_of(claim)}, and its PV {name} is {phase_of(pv)}.")
    if volume.does(Does.CHANGE_OWNER):
        owner = move.plan.install_named(volume.install).provisioner
        if record.side == "new" and provisioner_of(pv) != owner:
            return wrong(f"Its PV {name} belongs to {provisioner_of(pv)}, not to {owner}.")
    elif not volume.twin_claim and class_of(claim) != volume.class_on(record.side):
        return wrong(f"Its class is {class_of(claim)}, not {volume.class_on(record.side)}.")
    if is_final:
        return passed("binding", ref, f"Bound to {name}")
    kept = [(name, view)]
    kept += [(volume.pv, move.run.old.view(max_age=math.inf))] if move.run.reaches_old else []
    for kept_name, seen_in in kept:
        live = seen_in.snapshot.get(kinds.PV.ref(kept_name))
        if live is None:
            fix = "Its files are untouched. `migrate finalize` accepts the loss."
            return wrong(f"Its old PV {kept_name} is gone, so it cannot be rolled back.", fix)
        if reclaim_policy_of(live) != "Retain":
            return wrong(
                f"The PV {kept_name} is {reclaim_policy_of(live)}, not Retain, before finalize.",
                f"kubectl patch pv {kept_name} -p "
                """'{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'""",
            )
    return passed("binding", ref, f"Bound to {name}")


def _check_workload(move: AppMove, workload: Workload) -> Check:
    ref, obj = workload.ref, workload.obj
    if labels_of(obj).get(PLAN_LABEL) == move.plan.id:
        return failed("workload", ref, "It is still held stopped by the migration.", _ASK_STATUS)
    pods = [pod for pod in workload.pods if not is_finished(pod) and not is_terminating(pod)]
    ready, wanted = sum(map(is_ready, pods)), _pods_wanted(obj, len(pods))
    if ready >= wanted:
        return passed("ready", workload.name, f"{count(ready, 'pod')} Ready")
    slow = next((pod for pod in pods if not is_ready(pod)), None)
    why = f"; {Ref.of(slow)} {trouble_of(slow)}" if slow else ""
    return failed(
        "ready",
        workload.name,
        f"{ready} of {count(wanted, 'pod')} Ready{why}.",
        f"See `kubectl describe {Ref.of(slow or obj).kubectl}`. To go back: "
        f"`migrate rollback --only {move.whole.app.name}`.",
    )


def _pods_wanted(obj: Obj, running: int) -> int:
    if obj["kind"] in (kinds.JOB.name, kinds.CRON_JOB.name):
        return 0
    scheduled = dig(obj, "status", "desiredNumberScheduled", default=running)
    return int(dig(obj, "spec", "replicas", default=scheduled))


def _check_class(run: Run, view: View, move: ClassMove) -> Check:
    ref, live = kinds.STORAGE_CLASS.ref(move.name), view.storage_class(move.name)
    wanted = move.manifest["provisioner"]
    # A plain apply would also cut over the apps that are still to move.
    again = "migrate finalize" if run.store.run().finalized else "migrate apply --until prepared"
    if live and live["provisioner"] == wanted:
        keys = ("parameters", "reclaimPolicy")
        if changed := [k for k in keys if k in move.manifest and live.get(k) != move.manifest[k]]:
            detail = (
                f"Its {changed[0]}: {live.get(changed[0])}; planned: {move.manifest[changed[0]]}."
            )
            fix = f"If that is meant, test it with `migrate verify --class {move.name}`."
            return failed("class", ref, detail, fix)
        return passed("class", ref, f"served by {wanted}")
    if move.source not in run.store.run().handed_over:
        return failed(
            "class", ref, "It has not been switched to the new provisioner.", f"Run `{again}`."
        )
    if live is None:
        detail = (
            "It is gone, as after `helm uninstall` of the legacy release. New claims will hang."
        )
        return failed("class", ref, detail, f"Run `{again}`: that puts it back.")
    managers = f" ({', '.join(move.managed_by)})" if move.managed_by else ""
    return failed(
        "class",
        ref,
        f"Someone put it back to {live['provisioner']}; it should name {wanted}.",
        f"Stop whatever manages it{managers}, run `kubectl delete {ref.kubectl}`, then `{again}`.",
    )
