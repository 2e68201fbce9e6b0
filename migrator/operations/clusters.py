"""Finds the cluster that a plan is for or, with twins in another, both."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from migrator.cluster.client import Cluster
from migrator.cluster.kubeconfig import Kubeconfig
from migrator.model import kinds
from migrator.model.errors import ConflictError, MigrateError, UnreachableError, UsageError
from migrator.model.plan import ClusterIdentity, Plan
from migrator.operations.access import Access
from migrator.state.in_cluster import ClusterStore

_PVS_SAMPLED = 20


class Clusters(NamedTuple):
    home: Cluster
    """It has the records."""
    old: Cluster | MigrateError | None = None
    """The one that the apps leave, if that is another, or why it cannot be reached."""


def connect_for(plan: Plan, access: Access) -> Clusters:
    """With two clusters, --context may name either, or be left out."""
    if not plan.dest_cluster:
        return Clusters(_checked(access.connect(), plan))
    own_file = plan.options.dest_kubeconfig
    files = [own_file] * bool(own_file and Path(own_file).exists()) + [access.kubeconfig]
    home = _find(plan.dest_cluster, access, files)
    try:
        if plan.cluster.server:
            return Clusters(home, _find(plan.cluster, access, [access.kubeconfig]))
        return Clusters(home, _checked(access.connect(), plan))
    except MigrateError as error:
        words = f"The old cluster, {plan.cluster.context or 'of the dump'}, cannot be reached."
        return Clusters(home, UnreachableError(f"{words} {error.message}", error.fix))


def _find(wanted: ClusterIdentity, access: Access, files: list[str | None]) -> Cluster:
    failure: MigrateError = UsageError(
        f"No context leads to {wanted.context} ({wanted.server}).",
        "Name one with --context, or list both kubeconfigs in KUBECONFIG.",
    )
    for file in files:
        for context in dict.fromkeys(_contexts_for(wanted, access, file)):
            try:
                cluster = replace(access, kubeconfig=file, context=context).connect()
            except UsageError as error:
                failure = error
                continue
            if cluster.identity.uid == wanted.uid:
                return cluster
    raise failure


def _contexts_for(wanted: ClusterIdentity, access: Access, file: str | None) -> Iterator[str]:
    """Another machine may call it otherwise, or reach it at another address."""
    named = {}
    for name in (access.context, wanted.context, None):
        with suppress(UsageError):
            config = Kubeconfig(file, name)
            named[name] = config
            yield from [config.context] * (config.cluster["server"].rstrip("/") == wanted.server)
    for config in list(named.values())[:1]:
        yield from config.contexts_at(wanted.server or "")
    yield from (name for name in named if name)


def _checked(cluster: Cluster, plan: Plan) -> Cluster:
    if plan.cluster.uid:
        same = plan.cluster.uid == cluster.identity.uid
    else:
        sample = plan.volumes[:_PVS_SAMPLED]
        same = not sample or any(not cluster.is_gone(kinds.PV.ref(v.pv), v.pv_uid) for v in sample)
        same = same or ClusterStore(cluster, plan.id).get("plan") is not None
    if not same:
        made_for = (
            f"{plan.cluster.context} ({plan.cluster.server})" if plan.cluster.server else "a dump"
        )
        raise ConflictError(
            f"Wrong cluster: the plan was made for {made_for}, and {cluster.identity.context} "
            f"({cluster.identity.server}) is another one.",
            "Choose the right one with --context or --kubeconfig.",
        )
    return cluster
