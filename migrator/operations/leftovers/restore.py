"""`restore`: puts folders and Released PVs under claims, by a cutover where those are bound."""

import secrets
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from itertools import permutations
from pathlib import Path

from migrator.model.errors import BlockedError, FindingsError, UsageError
from migrator.model.findings import errors
from migrator.model.folders import is_within
from migrator.model.objects import Ref, name_of
from migrator.model.options import Options
from migrator.model.plan import Plan
from migrator.model.plan_file import read_plan, write_plan
from migrator.model.reporting import Reporter
from migrator.model.units import count, listed
from migrator.model.waiting import Waiter
from migrator.operations.access import Access
from migrator.operations.apply import Apply
from migrator.operations.doctor.gathering import gather_objects
from migrator.operations.finalize import Finalize
from migrator.operations.leftovers.reaching import mover_for
from migrator.operations.leftovers.restored_claim import RestoredClaim, Shape
from migrator.operations.session import before_any_change, open_run, progress_of
from migrator.operations.unlocked import Ask, refuse_during_a_run
from migrator.planning.restoring import plan_restore
from migrator.state.records import ApplyRequest

RESTORE_PLAN = Path("plans/restore.yaml")


class Restorer:
    def __init__(
        self,
        pairs: Sequence[tuple[str, Ref]],
        shape: Shape,
        options: Options,
        access: Access,
        reporter: Reporter,
    ) -> None:
        self._options, self._access, self._reporter = options, access, reporter
        self._cluster = access.connect()
        self._waiter = Waiter(access.timeout, tell=lambda text: reporter.note("", text))
        self.claims = [
            RestoredClaim(source, claim, shape, self._cluster, self._waiter, reporter)
            for source, claim in pairs
        ]

    def run(self, confirm: Ask | None) -> None:
        """With nobody to ask, it only checks."""
        if earlier := self._cut_short():
            apps = listed([app.name for app in earlier.apps])
            if not confirm:
                raise BlockedError(f"The restore of {apps} was cut short.", "Leave --dry-run out.")
            confirm(
                self._cluster.identity,
                [],
                [f"First finish the restore of {apps}, which was cut short."],
            )
            self._cut_over()
        with before_any_change():
            refuse_during_a_run(self._cluster)
            servers, plan = self._decide(probe=bool(confirm) or self._options.mover == "ssh")
        due = [claim for claim in self.claims if not claim.is_done]
        if not (confirm and due):
            return
        summary = [claim.summary for claim in due]
        if plan and (stopped := [name for app in plan.apps for name in app.workloads]):
            summary.append(f"This restarts {listed(stopped, 12)}.")
        confirm(self._cluster.identity, servers, summary)
        for claim in due:
            claim.bind()
        if plan:
            write_plan(plan, RESTORE_PLAN)
            self._cut_over()
            for claim in due:
                claim.is_done = True

    def _cut_short(self) -> Plan | None:
        if not RESTORE_PLAN.exists():
            return None
        plan = read_plan(RESTORE_PLAN)
        if not plan.is_a_restore:
            raise UsageError(
                f"{RESTORE_PLAN} is a plan of your own.", "Run this in another folder."
            )
        store = progress_of(plan, RESTORE_PLAN, self._cluster)
        return plan if store.started and not store.run().finalized else None

    def _decide(self, *, probe: bool) -> tuple[list[str], Plan | None]:
        observed = gather_objects(self._cluster)
        if observed.records_unread:
            raise BlockedError(
                f"Cannot tell whether a rollback needs that data. {observed.records_unread}",
                "Use a login with the role nfs-migrator-apply of `migrate manifests --rbac`.",
            )
        with closing(mover_for(observed, self._options, self._cluster, self._waiter)) as mover:
            for claim in self.claims:
                claim.decide(observed, mover, probe=probe)
            folders = [claim.folder for claim in self.claims if claim.folder and not claim.is_done]
            servers = sorted({mover.describe(folder.server) for folder in folders})
        for names in ([c.claim for c in self.claims], [name_of(c.pv) for c in self.claims]):
            if len(set(names)) < len(names):
                raise UsageError("A claim or a source is given twice.", "Give each once.")
        for one, other in permutations(self.claims, 2):
            if one.real_path and other.real_path and is_within(one.real_path, other.real_path):
                raise BlockedError(
                    f"{one.folder} may be, or lie inside, {other.folder}.",
                    "Restore each with a command of its own, which checks that.",
                )
        if not (given := {c.claim: name_of(c.pv) for c in self.claims if c.held_pv}):
            return servers, None
        now = datetime.now(UTC).replace(microsecond=0)
        plan = plan_restore(observed.view.snapshot, self._options, given, secrets.token_hex(3), now)
        if blockers := errors(plan.findings):
            message = f"Blocked by {count(len(blockers), 'finding')}; nothing was changed."
            raise FindingsError(blockers, message, "Fix them, then repeat this command.")
        return servers, plan

    def _cut_over(self) -> None:
        """It is finalized at once: restoring the old PV is the way back."""
        with open_run(RESTORE_PLAN, self._access, self._reporter) as run:
            Apply(run, ApplyRequest(), is_by_name=False)(lambda _preview: None)
        with open_run(RESTORE_PLAN, self._access, self._reporter) as run:
            Finalize(run, (), (), delete_sources=False)(lambda _preview: None)
