"""Looks at one NFS server, for the verdict on whether it can be switched off. Changes nothing."""

import ipaddress
from collections.abc import Collection, Sequence
from contextlib import closing
from itertools import chain

from migrator.diagnosis.leftovers import exports_in, users_in
from migrator.diagnosis.observed import Gap, Observed
from migrator.diagnosis.server import ServerSight, Verdict, judge_server
from migrator.migration.disposal.judge import Judge
from migrator.model.doubts import CLIENTS_UNCHECKED, OBJECTS_UNCHECKED, VOLUME_UNPLACED
from migrator.model.errors import InterruptError, MigrateError, UsageError
from migrator.model.folders import server_key
from migrator.model.options import Options
from migrator.model.reporting import Reporter
from migrator.model.servers import ServerFacts
from migrator.model.units import listed
from migrator.model.waiting import Waiter
from migrator.model.well_known import STATE_NAMESPACE
from migrator.operations.access import Access
from migrator.operations.doctor.gathering import gather_objects
from migrator.operations.leftovers.finding import Finder, leftover_of
from migrator.operations.leftovers.reaching import mover_for
from migrator.planning.dumps import read_dumps
from migrator.planning.leaving import folders_in_use, servers_in
from migrator.planning.view import View
from migrator.transfer.mover import Mover
from migrator.transfer.server_names import addresses_of, with_aliases

_PATIENCE_WITH_SSH = 15.0
_NAME_IT_TOO = "If it is the same server, name it with a second --server."


def examine_server(
    names: Sequence[str],
    access: Access,
    dumps: Sequence[str],
    options: Options,
    reporter: Reporter,
    *,
    accepted: Collection[str],
    folders: bool,
    quick: bool = False,
) -> Verdict:
    cluster = None if dumps else access.connect()
    observed = (
        gather_objects(cluster) if cluster else Observed(View(read_dumps(dumps)), is_dump=True)
    )
    in_use = {
        *servers_in(observed.view),
        *(server_key(u.folder.server) for u in users_in(observed.view)),
    } - {""}
    candidates = {*in_use, *(server_key(e.server) for e in observed.runs.exports)}
    candidates |= {server_key(entry.folder.server) for entry in observed.runs.entries}
    sight = ServerSight(with_aliases(list(dict.fromkeys(names)), candidates))
    undecided = sorted(in_use - set(map(server_key, sight.names)))
    if why_not := _why_not_look(observed, options, folders):
        sight.gaps.append(Gap(f"data on {names[0]}, and its clients", *why_not))
    else:
        patience = _PATIENCE_WITH_SSH if options.mover == "ssh" else access.timeout
        waiter = Waiter(patience, tell=lambda text: reporter.note("", text))
        with closing(
            mover_for(observed, _with_own_login(options, sight.names), cluster, waiter)
        ) as mover:
            reporter.note("", f"Looking at {names[0]}: {mover.describe(names[0])}")
            try:
                facts = _ask_the_server(mover, sight, candidates)
                undecided = [
                    other for other in undecided if _stays_undecided(observed, mover, sight, other)
                ]
                judge = Judge(
                    observed.view, observed.runs, mover, waiter.cancel, reporter, accepted
                )
                finder = Finder(observed, mover, judge, "presence" if quick else "content")
                rulings = finder.on_server(sight.names, facts.exports if facts else ())
                sight.leftovers = finder.loose_files + list(map(leftover_of, rulings))
                sight.gaps += finder.gaps
            except (UsageError, InterruptError):
                raise
            except MigrateError as error:
                fix = f"{error.fix} With no shell on the server, use --mover job.".strip()
                sight.gaps.append(Gap(f"data on {names[0]}, and its clients", error.message, fix))
    if undecided:
        reason = f"nothing shows whether that is another name of {names[0]}"
        sight.gaps.append(
            Gap(f"volumes on {listed(undecided)}", reason, _NAME_IT_TOO, VOLUME_UNPLACED)
        )
    if quick and any(left.kind in ("old", "copy") for left in sight.leftovers):
        fix = f"Run `migrate doctor --server {names[0]}`."
        sight.gaps.append(Gap("the folders that runs have left", "they were not compared", fix))
    if (observed.is_dump or observed.records_unread) and sight.leftovers:
        reason = "their records were not read, so their folders count as orphans"
        fix = (
            f"Run this against the cluster, with a login that may read namespace {STATE_NAMESPACE}."
        )
        sight.gaps.append(Gap("earlier migrations", reason, fix, OBJECTS_UNCHECKED))
    return judge_server(observed, sight, accepted)


def _why_not_look(observed: Observed, options: Options, folders: bool) -> tuple[str, str] | None:
    if not folders:
        return (
            "the server was not contacted",
            "Run `migrate doctor --server HOST` without --no-folders.",
        )
    if observed.is_dump and (options.mover == "job" or not options.ssh):
        return "with a dump, no server is contacted unasked", "Pass --ssh [USER@]HOST."
    if options.mover == "job" and observed.lock_holder:
        return f"{observed.lock_holder} is at work, and Jobs could get in its way", "Let it finish."
    return None


def _with_own_login(options: Options, names: list[str]) -> Options:
    """A bare --ssh would make every server look like this one."""
    logins = [
        [login] if "=" in login else [f"{name}={login}" for name in names] for login in options.ssh
    ]
    return options.model_copy(update={"ssh": list(chain(*logins))})


def _ask_the_server(mover: Mover, sight: ServerSight, candidates: set[str]) -> ServerFacts | None:
    subject = f"clients of {sight.names[0]}"
    facts = mover.look_at_server(sight.names[0])
    if facts is None:
        sight.gaps.append(
            Gap(
                subject,
                "a Job cannot see them",
                "Use --mover ssh, or look at the server's own list.",
                CLIENTS_UNCHECKED,
            )
        )
        return None
    if not facts.is_serving:
        reason = "this login sees no NFS service, as when that runs in a container"
        fix = "Look at the server's own list, such as `ss -tn sport = :2049`."
        sight.gaps.append(Gap(subject, reason, fix, CLIENTS_UNCHECKED))
    sight.clients = facts.clients
    own = [name for name in with_aliases(facts.names, candidates) if server_key(name) in candidates]
    # Many hosts resolve their own name to the loopback address, which is no address of theirs.
    own = [name for name in own if not any(map(_is_loopback, addresses_of(name)))]
    sight.names += [name for name in own if server_key(name) not in map(server_key, sight.names)]
    return facts


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _stays_undecided(observed: Observed, mover: Mover, sight: ServerSight, other: str) -> bool:
    """Two addresses that show one folder with one inode number are taken for one server."""
    host, keys = sight.names[0], set(map(server_key, sight.names))
    if other in keys:
        return False
    named = [*folders_in_use(observed.view), *(user.folder for user in users_in(observed.view))]
    samples = [f for f in dict.fromkeys(named) if server_key(f.server) == other]
    if mover.name == "job":  # A mount of an export that is not there takes long to fail.
        exports = exports_in(observed.view, observed.runs.exports)
        paths = {export.path for export in exports if server_key(export.server) in keys}
        if not (samples := [folder for folder in samples if folder.export in paths]):
            return True
    here = mover.inspect([folder._replace(server=host) for folder in samples])
    twins = [f for f in samples if here[f._replace(server=host)].inode is not None]
    if not twins:
        return any(facts.exists is None for facts in here.values())
    # An export's root is often a file system's, and those share one number.
    twin = max(twins, key=lambda folder: folder.path != folder.export)
    try:
        inode = mover.inspect([twin])[twin].inode
    except InterruptError:
        raise
    except MigrateError:
        return True
    if inode == here[twin._replace(server=host)].inode:
        sight.names.append(other)
    return inode is None
