"""`rescue`: binds Pending claims to static PVs. The cluster is the truth; the journal, a record."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from migrator.diagnosis.checks.folders import bound_folders
from migrator.diagnosis.rescue import Rescue, Triage, choose_claims
from migrator.engine.interrupts import two_stage_interrupts
from migrator.model.errors import InterruptError, MigrateError, UsageError
from migrator.model.folders import Folder
from migrator.model.objects import Ref, dig, key_of, name_of, phase_of, uid_of
from migrator.model.options import Options
from migrator.model.parallel import each
from migrator.model.reporting import Reporter
from migrator.model.units import count, listed
from migrator.model.waiting import Waiter
from migrator.operations.access import Access
from migrator.operations.doctor.gathering import gather
from migrator.operations.planless_mover import open_planless_mover
from migrator.operations.session import before_any_change
from migrator.operations.unlocked import Ask, refuse_during_a_run
from migrator.state.journal import Journal
from migrator.transfer.mover import Mover

_NEIGHBOURS_SAMPLED = 5
_FIRST = b"\nStarting on no further claim. Once more exits at once.\n"
_SECOND = b"\nExiting. Run the same command again to finish.\n"
_PATH_MAP = "--path-map EXPORT=DISK says where an export lies on the server's disk."


@dataclass(frozen=True)
class Request:
    claims: Sequence[str]
    """With none, all that are Pending."""
    namespaces: Sequence[str]
    force: bool
    journal: Path


class Rescuer:
    def __init__(
        self, request: Request, options: Options, access: Access, reporter: Reporter
    ) -> None:
        self._request = request
        self._options = options
        self._reporter = reporter
        self._cluster = access.connect()
        self._waiter = Waiter(access.timeout, tell=lambda text: reporter.note("", text))
        self._observed = gather(self._cluster)
        triage = Triage(self._observed, options, named=bool(request.claims), force=request.force)
        claims = choose_claims(self._observed, request.claims, request.namespaces)
        self.rescues = [triage.decide(claim) for claim in claims]

    @property
    def _open(self) -> list[Rescue]:
        return [rescue for rescue in self.rescues if rescue.outcome == "to-rescue"]

    @property
    def is_blocked(self) -> bool:
        """Claims that were named are rescued all together, or not at all."""
        refused = any(rescue.outcome == "refused" for rescue in self.rescues)
        is_idle = not any(r.outcome in ("to-rescue", "rescued", "failed") for r in self.rescues)
        return refused and (bool(self._request.claims) or is_idle)

    @property
    def was_interrupted(self) -> bool:
        return self._waiter.cancel.is_set()

    def dry_run(self) -> None:
        if self._options.mover == "job":
            self._reporter.note("", "A dry run starts no Job, so the folders were not looked at.")
            return
        with closing(self._open_mover()) as mover:
            try:
                self._check_folders(mover)
            except UsageError:
                raise
            except MigrateError as error:
                self._reporter.warn(
                    "", f"The folders were not looked at. {error.message} {error.fix}"
                )

    def run(self, confirm: Ask) -> None:
        if self.is_blocked or not self._open:
            return
        with before_any_change():
            refuse_during_a_run(self._cluster)
            each(lambda rescue: self._cluster.create(rescue.pv or {}, dry_run=True), self._open)
        with closing(self._open_mover()) as mover:
            exports = sorted({rescue.folder.root for rescue in self._open if rescue.folder})
            keys = [key_of(rescue.claim) for rescue in self._open]
            confirm(
                self._cluster.identity,
                list(dict.fromkeys(mover.describe(export.server) for export in exports)),
                [
                    f"Give {count(len(keys), 'Pending claim')} a new, empty folder on "
                    f"{listed(list(map(str, exports)))} and a Retain PV: {listed(keys, 8)}."
                ],
            )
            with (
                closing(self._open_journal()) as journal,
                two_stage_interrupts(self._waiter.cancel.set, _FIRST, _SECOND),
            ):
                journal.claim()
                with before_any_change():
                    self._check_folders(mover)
                if not self.is_blocked:
                    each(lambda rescue: self._attempt(rescue, mover, journal), self._open)

    def _open_mover(self) -> Mover:
        mount_options = {
            rescue.folder.server: dig(rescue.pv, "spec", "mountOptions", default=[])
            for rescue in self._open
            if rescue.folder
        }
        view = self._observed.view
        return open_planless_mover(view, self._options, self._cluster, self._waiter, mount_options)

    def _open_journal(self) -> Journal:
        try:
            return Journal(self._request.journal, "rescue")
        except UsageError as error:
            raise UsageError(error.message, "Name another file with --journal.") from None

    def _check_folders(self, mover: Mover) -> None:
        fresh = [(r, r.folder) for r in self._open if r.folder and not r.is_begun]
        # A folder made in the wrong place would bind, and then fail to mount.
        neighbours: dict[Folder, list[Folder]] = {folder.root: [] for _, folder in fresh}
        for _, folder in bound_folders(self._observed) if self._options.mover == "ssh" else ():
            if folder.root in neighbours and len(neighbours[folder.root]) < _NEIGHBOURS_SAMPLED:
                neighbours[folder.root].append(folder)
        sample = [folder for some in neighbours.values() for folder in some]
        try:
            facts = mover.inspect([*(folder for _, folder in fresh), *sample])
        except (UsageError, InterruptError):
            raise
        except MigrateError as error:
            fix = f"{error.fix} With no shell on the server, use --mover job."
            raise MigrateError(error.message, fix.strip()) from None
        for rescue, folder in fresh:
            seen, known = facts[folder], neighbours[folder.root]
            if seen.problem or seen.exists is None:
                objection = f"{folder.root} cannot be used: {seen.problem}", _PATH_MAP
            elif known and not any(facts[neighbour].exists for neighbour in known):
                objection = f"SSH shows no folder of the volumes on {folder.root}", _PATH_MAP
            elif seen.exists and not (seen.empty and seen.real_path == folder.path):
                objection = (
                    f"{folder} exists and is not empty",
                    "Move it aside, or bind it by hand.",
                )
            else:
                continue
            rescue.outcome, (rescue.reason, rescue.fix) = "refused", objection

    def _attempt(self, rescue: Rescue, mover: Mover, journal: Journal) -> None:
        """One claim's trouble holds up no other."""
        if self.was_interrupted:
            return
        key = key_of(rescue.claim)
        try:
            journal.put({f"rescue/{uid_of(rescue.claim)}": json.dumps(rescue.pv)})
            journal.log(key, "rescue", "begun", f"Make {rescue.folder}, then its PV")
            self._bind(rescue, mover)
            rescue.outcome = "rescued"
            journal.log(key, "rescue", "done", f"Bound to {rescue.folder}")
            self._reporter.step(key, "Bound")
        except MigrateError as error:
            rescue.outcome, rescue.reason, rescue.fix = "failed", error.message, error.fix
            journal.log(key, "rescue", "failed", error.message)

    def _bind(self, rescue: Rescue, mover: Mover) -> None:
        assert rescue.pv and rescue.folder
        ref, name = Ref.of(rescue.claim), name_of(rescue.pv)

        def obstacle() -> str | None:
            live = self._cluster.get(ref)
            bound_to = dig(live, "spec", "volumeName", default=name)
            if live is None or uid_of(live) != uid_of(rescue.claim) or bound_to != name:
                raise MigrateError(
                    f"{ref} was deleted, or bound elsewhere, in the meantime.",
                    f"Run this again. Remove the PV {name} and {rescue.folder}, if they exist.",
                )
            return None if phase_of(live) == "Bound" else f"it is {phase_of(live)}"

        # The prompt may have stood for a while.
        obstacle()
        if not rescue.is_begun:
            mover.make_folder(rescue.folder)
            self._cluster.create(rescue.pv)
        self._waiter.until(f"{ref} to bind", obstacle, f"See `kubectl describe {ref.kubectl}`.")
