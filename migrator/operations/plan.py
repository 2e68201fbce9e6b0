"""`plan`: reads a cluster or dumps, measures the folders, and writes the plan."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from migrator.model.doubts import DOUBTS
from migrator.model.errors import ConflictError, MigrateError, UsageError
from migrator.model.findings import CODES
from migrator.model.objects import Ref
from migrator.model.options import NEW_PLAN_DEFAULTS, Options
from migrator.model.parallel import each
from migrator.model.plan import Plan
from migrator.model.plan_file import edit_refused, journal_path, read_plan_and_edit, write_plan
from migrator.model.snapshot import Snapshot
from migrator.operations.access import Access
from migrator.operations.measuring import free_space, measure, occupied_folders
from migrator.planning.changes import changes_between
from migrator.planning.checks import check_modules
from migrator.planning.dumps import read_dumps
from migrator.planning.leaving import servers_in
from migrator.planning.planner import Earlier, conclude, draft_plan
from migrator.planning.requests import request_findings
from migrator.planning.rolling import set_of
from migrator.planning.unused_options import unused_option_findings
from migrator.planning.view import View
from migrator.provisioners.combinations import check_combination
from migrator.transfer.server_names import with_aliases

if TYPE_CHECKING:
    from migrator.cluster.client import Cluster

_CHECKS_OF_PREFLIGHT = ("migrator.operations.apply", "migrator.transfer.preflight")
_FIXED_ONCE_STARTED = (
    "to",
    "nfs_server",
    "nfs_path",
    "dest_class",
    "install_namespace",
    "dest_provisioner",
    "class_parameter",
    "mount_option",
    "dest_context",
    "dest_kubeconfig",
    "dest_namespace",
)


class Planned(NamedTuple):
    plan: Plan
    changes: list[str] | None
    """What a refresh has changed."""
    settled_apps: Collection[str]
    """Those that have left their old volumes, or are leaving them."""


def make_plan(
    out: Path,
    flags: Mapping[str, Any],
    access: Access,
    *,
    config: Mapping[str, Any] | None = None,
    dumps: Sequence[str] = (),
    refresh: bool = False,
    measure_folders: bool = True,
) -> Planned:
    """A refresh keeps the options that are not given, but for those that have left `config`."""
    previous = _plan_to_refresh(out) if refresh else _plan_at(out)
    given, kept, configured = {**(config or {}), **flags}, {}, set(config or ())
    if previous and refresh:
        kept = previous.options.model_dump(by_alias=False)
        from_the_file = Options.FILE_ONLY if previous.config_keys is None else previous.config_keys
        if config is None:
            configured = set(from_the_file)
        else:
            kept = {key: value for key, value in kept.items() if key not in from_the_file}
    if previous and (previous.tries_login or kept.get("mover") == "ssh"):
        kept.pop("mover", None)  # It was not asked for, so the destination decides again.
    options = Options.checked(NEW_PLAN_DEFAULTS | kept | dict(given))
    options.accept = list(dict.fromkeys([*kept.get("accept", []), *options.accept]))
    if options.chart:
        options.chart = str(Path(options.chart).absolute())
    check_combination(options)
    _check_accepted(options)
    if options.dest_kubeconfig:
        options.dest_kubeconfig = str(Path(options.dest_kubeconfig).expanduser().absolute())
    options.namespace = options.namespace or list(options.dest_namespace)
    cluster, dest = _connect(access, options, previous if refresh else None, is_dump=bool(dumps))
    earlier = _earlier(out, previous, dest or cluster, options, refresh) if previous else None
    snapshot = _read_cluster(cluster) if cluster else read_dumps(dumps)
    if options.from_server:
        options.from_server = with_aliases(options.from_server, servers_in(View(snapshot)))
    plan_id = previous.id if previous and refresh else secrets.token_hex(3)
    now, settled = datetime.now(UTC).replace(microsecond=0), earlier.settled_apps if earlier else ()
    keeps_other_classes = _asks_for_no_provisioner(options, given, previous if refresh else None)
    draft = partial(
        draft_plan,
        snapshot,
        options,
        plan_id,
        now,
        earlier,
        keeps_other_classes=keeps_other_classes,
        dest_snapshot=_read_cluster(dest) if dest else None,
    )
    plan, connect = draft(), measure_folders and bool(cluster or options.ssh)
    refused = _not_recreatable(cluster, plan, settled) if cluster else {}
    # With a dump, no server is contacted unasked.
    may_look = connect and (cluster or options.dest_ssh or not options.nfs_server)
    occupied = occupied_folders(plan, earlier.staged_pvs if earlier else ()) if may_look else set()
    if refused or occupied:
        plan = draft(refused, occupied=occupied)
    plan.tries_login = options.mover == "job" and "mover" not in {*kept, *given}
    plan.findings += request_findings(View(snapshot, plan_id), plan)
    plan.findings += unused_option_findings(plan, given)
    measure(plan, settled, connect=connect)
    # What a flag accepts is added to the file's list, and does not replace it.
    plan.config_keys = sorted(configured - (set(flags) - {"accept"}))
    conclude(plan).free_bytes = free_space(plan) if may_look else {}
    write_plan(plan, out)
    return Planned(plan, changes_between(previous, plan) if previous and refresh else None, settled)


def _connect(
    access: Access, options: Options, refreshed: Plan | None, *, is_dump: bool
) -> "tuple[Cluster | None, Cluster | None]":
    """The cluster to plan for and, if they are in another, that of the twins."""
    where = options.dest_context, options.dest_kubeconfig
    if (
        refreshed
        and not is_dump
        and where == (refreshed.options.dest_context, refreshed.options.dest_kubeconfig)
    ):
        from migrator.operations.clusters import connect_for

        home, old = connect_for(refreshed, access)
        if isinstance(old, MigrateError):
            raise UsageError(old.message, old.fix)
        return (old, home) if old else (home, None)
    cluster = None if is_dump else access.connect()
    if not any(where):
        return cluster, None
    dest = replace(access, context=where[0], kubeconfig=where[1] or access.kubeconfig).connect()
    if not (cluster and cluster.identity.uid == dest.identity.uid):
        return cluster, dest
    if not options.dest_namespace:
        raise UsageError(
            f"{cluster.identity.context} and {dest.identity.context} are one and the same cluster.",
            "Name the old one with --context, or add --dest-namespace OLD=NEW.",
        )
    return cluster, None


def _asks_for_no_provisioner(
    options: Options, given: Mapping[str, Any], previous: Plan | None
) -> bool:
    is_asked = (
        "to" in given or options.to != "subdir" or options.dest_class or options.dest_provisioner
    )
    return not (is_asked or options.has_twins) and (
        previous is None or previous.keeps_other_classes
    )


def _not_recreatable(cluster: "Cluster", plan: Plan, settled: Collection[str]) -> dict[Ref, str]:
    """Of the sets that roll unasked, those that `apply` would refuse to."""
    sets = [set_of(app) for app in plan.apps if app.pods and app.name not in settled]
    if plan.options.rolling != "auto" or not sets:
        return {}
    from migrator.migration.cutover.rolling import why_not_recreatable

    causes = each(lambda ref: why_not_recreatable(cluster, ref, plan.id), sets)
    return {ref: cause for ref, cause in zip(sets, causes, strict=True) if cause}


def _check_accepted(options: Options) -> None:
    check_modules()  # Loading a check declares its codes.
    if not set(options.accept) <= set(CODES):
        for module in _CHECKS_OF_PREFLIGHT:
            import_module(module)
    if misplaced := [code.name for code in DOUBTS if code.name in options.accept]:
        raise UsageError(
            f"A plan cannot accept {misplaced[0]}: that holds for one command only.",
            "Give it to the command that asks for it.",
        )
    waivable = sorted(name for name, code in CODES.items() if code.waivable and code not in DOUBTS)
    if refused := [name for name in options.accept if name not in waivable]:
        cause = "waiving it would not be safe" if refused[0] in CODES else "there is no such code"
        raise UsageError(
            f"Cannot accept {refused[0]}: {cause}.",
            f"These can be accepted: {', '.join(waivable)}.",
        )


def _plan_to_refresh(path: Path) -> Plan:
    plan, edit = read_plan_and_edit(path)
    if edit and edit.part != "options":
        raise edit_refused(path, edit)
    return plan


def _plan_at(path: Path) -> Plan | None:
    if not path.exists():
        return None
    try:
        return read_plan_and_edit(path)[0]
    except UsageError as error:
        if path.is_file() and path.stat().st_size == 0:
            return None
        raise UsageError(
            f"{error.message} It was not overwritten.", "Move it aside, or name another --out."
        ) from None


def _read_cluster(cluster: "Cluster") -> Snapshot:
    from migrator.migration.live.snapshots import SnapshotReader

    try:
        return SnapshotReader(cluster).whole_cluster()
    except MigrateError as error:
        raise UsageError(error.message, error.fix) from None


def _earlier(
    out: Path, previous: Plan, cluster: "Cluster | None", options: Options, refresh: bool
) -> Earlier | None:
    if not refresh and not journal_path(out).exists():
        return None
    # Loaded late: the journal's libraries take longer to import than a small plan takes.
    from migrator.operations.session import progress_of, refuse_if_aborted

    store = progress_of(previous, out, cluster)
    running = store.started and not store.run().finalized
    if not refresh:
        if running:
            raise ConflictError(
                f"The run of {out} has started, and a new plan could not roll it back.",
                "Use `migrate plan --refresh`, which keeps the progress, or name another --out.",
            )
        return None
    in_force = store.stored_plan().options if store.started else previous.options
    store.check_is_current(previous.model_copy(update={"options": in_force}))
    refuse_if_aborted(previous, store)
    if store.run().finalized:
        raise UsageError(f"The run of {out} is finalized.", "Make a new plan, without --refresh.")
    staged = set(store.names("volume"))
    has_folders = any(volume.new_folder and volume.pv in staged for volume in previous.volumes)
    past_the_install = store.run().proven or has_folders or (staged and in_force.has_twins)
    for name in _FIXED_ONCE_STARTED if past_the_install else ():
        if getattr(options, name) != getattr(in_force, name):
            raise UsageError(
                f"--{name.replace('_', '-')} cannot change once the run has started.",
                "Finish or roll back this run, finalize it, then make a new plan. If you edited "
                "the plan's options, `migrate pull` restores them.",
            )
    return Earlier(
        previous, set(store.settled_apps()), store.run().handed_over, staged, store.run().occupied
    )
