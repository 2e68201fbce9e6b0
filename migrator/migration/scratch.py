"""Removes what a run makes only for its own work: test claims, staging classes, temporary claims
and the mover's Jobs. Each is found by its label or name, so what a crash has left goes too."""

from migrator.migration.context import Run
from migrator.migration.storage import provisioning, removal
from migrator.migration.storage.removal import set_policy_unless_gone, wait_until_gone
from migrator.model import kinds
from migrator.model.objects import Obj, Ref, controller_of, dig, owner_ref, phase_of, uid_of
from migrator.model.plan import Install
from migrator.model.storage import claim_key_of, folder_of, provisioner_of
from migrator.model.well_known import PLAN_LABEL, SCRATCH_LABEL
from migrator.routes import Does
from migrator.transfer.job.objects import EVERYTHING
from migrator.transfer.job.runner import Runner
from migrator.workloads.pods import claim_names_in


def sweep(run: Run) -> None:
    """At the end of a command. The temporary claims stay, since they keep staged PVs reserved."""
    for install in run.plan.provisioners:
        remove_test_claim(run, install)
    _remove_late_test_volumes(run)
    removal.sweep(run.cluster, kinds.STORAGE_CLASS, _made_by(run))
    namespaces = {run.options.install_namespace}
    to_classes = filter(run.plan.goes_to_a_class, run.plan.volumes)
    namespaces |= {
        volume.claim_on("new").namespace for volume in to_classes if volume.does(Does.PROVISION)
    }
    for namespace in sorted(namespaces):
        remove_idle_movers(run, namespace)


def remove_temporary_claims(run: Run) -> None:
    removal.sweep(run.cluster, kinds.PVC, f"{_made_by(run)}=replacement", run.waiter)


def _made_by(run: Run) -> str:
    return f"{PLAN_LABEL}={run.plan.id},{SCRATCH_LABEL}"


def remove_idle_movers(run: Run, namespace: str) -> None:
    """A crashed command may have left some, and the one that recovers may need no Job itself.
    A copy that still runs stays, so that a resume can adopt it."""
    options = run.options.model_copy(update={"install_namespace": namespace})
    Runner(options, run.cluster, run.waiter, {}).tidy()


def remove_movers_on(run: Run, claim: Ref) -> None:
    """Even a copy that still runs, since it would keep the claim from being deleted. This is done
    in the downtime, so it makes one list and waits for nothing."""
    for pod in list(run.cluster.items(kinds.POD, claim.namespace, labels=EVERYTHING)):
        if claim.name in claim_names_in(pod):
            if owner := controller_of(pod):
                run.cluster.delete(owner_ref(pod, owner), owner["uid"])
            run.cluster.delete(Ref.of(pod), uid_of(pod))


def claim_for_testing(run: Run, install: Install) -> Ref:
    return kinds.PVC.ref(f"{install.name}-test-{run.plan.id}", install.namespace)


def remove_test_claim(run: Run, install: Install) -> None:
    claim = run.cluster.get(claim_for_testing(run, install))
    if claim is None:
        return
    pv = run.cluster.get(kinds.PV.ref(dig(claim, "spec", "volumeName") or f"pvc-{uid_of(claim)}"))
    if pv:
        _let_it_be_reclaimed(run, install, pv)
    run.cluster.delete(Ref.of(claim), uid_of(claim))
    if pv:
        wait_until_gone(run.cluster, run.waiter, Ref.of(pv), uid_of(pv))


def _remove_late_test_volumes(run: Run) -> None:
    """A provisioner that was at work when its test claim was deleted still makes the PV."""
    claims = {claim_for_testing(run, install): install for install in run.plan.provisioners}
    installs = {f"{claim.namespace}/{claim.name}": install for claim, install in claims.items()}
    for pv in list(run.cluster.items(kinds.PV)):
        install = installs.get(claim_key_of(pv) or "")
        if install and phase_of(pv) == "Released":
            # The provisioner reads the class to learn how to reclaim.
            provisioning.ensure_staging_class(run, install, "delete")
            _let_it_be_reclaimed(run, install, pv)
            wait_until_gone(run.cluster, run.waiter, Ref.of(pv), uid_of(pv))


def _let_it_be_reclaimed(run: Run, install: Install, pv: Obj) -> None:
    """The provisioner removes the folder too, which is safe only for a folder of its own."""
    if folder_of(pv["spec"]) or not provisioner_of(pv):
        provisioning.own_folder(run, install, pv)
    set_policy_unless_gone(run.cluster, Ref.of(pv), uid_of(pv), "Delete")
