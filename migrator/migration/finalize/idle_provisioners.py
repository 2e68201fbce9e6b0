"""Names the provisioners that serve nothing once a run has ended, migrate's own included."""

from contextlib import suppress

from migrator.migration.context import Run
from migrator.model import kinds
from migrator.model.errors import WaitTimeoutError
from migrator.model.objects import Kind, Ref, dig, name_of
from migrator.model.plan import LegacyObject
from migrator.model.storage import provisioner_of
from migrator.provisioners.catalog import DESTINATIONS
from migrator.provisioners.legacy import doubt_about
from migrator.state.store import stored_runs

_RUNNING_KINDS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)
_TWICE_THE_DEFAULT_GRACE = 60


def name_them(run: Run) -> None:
    """They are not deleted: the plan that the operator approved did not list them."""
    for old in run.plan.legacy:
        if run.cluster.is_gone(old.ref, old.uid):
            _let_its_pods_end(run, old)
    view = run.view(max_age=0)
    busy = {found["provisioner"] for found in view.snapshot.all(kinds.STORAGE_CLASS)}
    for pv in view.snapshot.all(kinds.PV):
        busy |= {provisioner_of(pv), dig(pv, "spec", "csi", "driver")}
    hosts = {Ref.of(i.obj): i.name for i in view.provisioners.instances if i.name and not i.doubt}
    for store in stored_runs(run.cluster).values():
        plan = store.stored_plan()
        if plan.id != run.plan.id and not store.run().finalized:
            busy |= {install.provisioner for install in plan.installs}
        for install in plan.provisioners if plan.options.install != "none" else []:
            manifests = DESTINATIONS[plan.options.to].manifests(
                install, plan.options, run.cluster.identity.version
            )
            hosts |= {
                Ref.of(m): install.provisioner for m in manifests if Kind.of(m) in _RUNNING_KINDS
            }
    planned = {old.ref for old in run.plan.legacy}
    for ref, name in sorted(hosts.items()):
        live = view.snapshot.get(ref)
        if live and name not in busy and ref not in planned:
            managers = view.holds.managers.describe(live)
            how = (
                f"Remove it from {managers[0]}"
                if managers
                else f"Run `kubectl delete {ref.kubectl}`"
            )
            run.warn("finalize", f"The provisioner {name} serves no class and no PV. {how}.")


def _let_its_pods_end(run: Run, retired: LegacyObject) -> None:
    """They would count as provisioners, and as users of the server. One that stays is named."""

    def remaining() -> str | None:
        for pod in run.cluster.items(kinds.POD, retired.ref.namespace):
            runs_it = doubt_about(pod, retired.provisioner) is None
            if runs_it and name_of(pod).startswith(retired.ref.name):
                return f"{Ref.of(pod)} is still there"
        return None

    with suppress(WaitTimeoutError):
        waiter = run.waiter.at_most(_TWICE_THE_DEFAULT_GRACE)
        waiter.until(f"the pods of {retired.ref} to end", remaining, "")
