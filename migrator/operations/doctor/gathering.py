"""Reads from a live cluster all that the checks look at, as far as the login allows."""

from contextlib import suppress

from migrator.cluster.client import Cluster
from migrator.cluster.errors import ApiError
from migrator.diagnosis.observed import RBAC_KINDS, Gap, Observed
from migrator.engine.lock import holder_of_lock
from migrator.migration.disposal.records import Records
from migrator.migration.live.snapshots import SnapshotReader
from migrator.model import kinds
from migrator.model.errors import MigrateError, UsageError
from migrator.model.objects import Kind, Obj, Ref, dig, name_of, phase_of
from migrator.model.parallel import each
from migrator.model.snapshot import Snapshot, Unreadable
from migrator.model.units import count, listed
from migrator.planning.view import View
from migrator.state.phases import is_in_flight
from migrator.state.store import stored_runs

_EVENTS = ("involvedObject.kind=PersistentVolumeClaim", "involvedObject.kind=Pod,type=Warning")
_CRASHING_READ = 40
_LOG_LINES = 500


def gather(cluster: Cluster) -> Observed:
    observed = gather_objects(cluster)
    _add_optional(cluster, observed.view.snapshot)
    _add_logs(cluster, observed)
    return observed


def gather_objects(cluster: Cluster) -> Observed:
    """Without the events, rights and logs that only explain a failure."""
    try:
        snapshot = SnapshotReader(cluster).whole_cluster()
    except MigrateError as error:
        raise UsageError(error.message, error.fix) from None
    observed = Observed(View(snapshot), is_dump=False)
    try:
        _add_runs(cluster, observed)
    except MigrateError as error:  # A login that may only plan. The checks then go by labels.
        observed.records_unread = error.message
    return observed


def _add_runs(cluster: Cluster, observed: Observed) -> None:
    holder = holder_of_lock(cluster)
    observed.lock_holder = holder and holder.identity
    stores = stored_runs(cluster)
    for plan_id, store in stores.items():
        apps = (name for name in store.names("app") if is_in_flight(store.app(name)))
        observed.open_cutovers += [(plan_id, name) for name in apps]
    observed.runs = Records(stores.values()).folders()


def _add_optional(cluster: Cluster, snapshot: Snapshot) -> None:
    def read(wanted: tuple[Kind, str]) -> list[Obj]:
        kind, fields = wanted
        try:
            return list(cluster.items(kind, fields=fields))
        except ApiError as error:
            snapshot.unreadable[kind] = Unreadable(error.message, matters=False)
            return []

    wanted = [(kind, "") for kind in RBAC_KINDS] + [(kinds.EVENT, fields) for fields in _EVENTS]
    for objects in each(read, wanted, workers=4):
        snapshot.add(objects)


def _add_logs(cluster: Cluster, observed: Observed) -> None:
    """Those of the provisioners, and of containers that keep crashing."""
    wanted = {
        (Ref.of(pod), container["name"])
        for hosts in observed.hosts.values()
        for host in hosts
        for pod in observed.pods_of(host)
        if phase_of(pod) == "Running"
        for container in dig(pod, "spec", "containers")
    }
    # One pod of a workload tells as much as all of them.
    crashing = {
        (Ref.of(observed.outermost(pod)), status["name"]): (Ref.of(pod), status["name"])
        for pod in sorted(observed.all(kinds.POD), key=lambda pod: "operator" not in name_of(pod))
        for status in observed.crashing_containers(pod)
    }
    crashed = set(list(crashing.values())[:_CRASHING_READ])
    if (left_out := len(crashing) - _CRASHING_READ) > 0:
        subject = f"logs of {count(left_out, 'more crashing container')}"
        observed.gaps.append(Gap(subject, "there are too many", "Read them with `kubectl logs`."))

    def read(source: tuple[Ref, str]) -> str | MigrateError:
        pod, container = source
        try:
            log = cluster.logs(pod, _LOG_LINES, container)
        except MigrateError as error:
            return error
        if source in crashed:
            # One that has just been restarted has yet to fail again. A first run has none before.
            with suppress(MigrateError):
                log += "\n" + cluster.logs(pod, _LOG_LINES, container, previous=True)
        return log

    sources = sorted(wanted | crashed)
    refused: dict[str, MigrateError] = {}
    for (pod, _), log in zip(sources, each(read, sources), strict=True):
        if isinstance(log, str):
            observed.logs[pod] = f"{observed.logs.get(pod, '')}{log}\n"
        else:
            refused[pod.name] = log
    if refused:
        error = next(iter(refused.values()))
        denied = isinstance(error, ApiError) and error.status == 403
        fix = "Use a login that may get pods/log." if denied else "Try `kubectl logs`."
        observed.gaps.append(
            Gap(
                f"logs of {listed(list(refused), 2)}",
                "access is denied" if denied else error.message,
                fix,
            )
        )
