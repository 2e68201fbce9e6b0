"""The one judge of whether a folder may go. It looks at the folder, at its counterpart and at its
users. A record or a name can forbid, and never allow. What cannot be looked at counts as needed."""

import threading
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Generic

from migrator.diagnosis.leftovers import RunFolder, RunFolders, exports_in
from migrator.migration.context import Run
from migrator.migration.disposal.concerns import Concern
from migrator.migration.disposal.contents import Contents, Depth, Weighing
from migrator.migration.disposal.records import Records
from migrator.migration.disposal.users import Users
from migrator.migration.scratch import remove_idle_movers
from migrator.migration.storage.claims import bound_claim
from migrator.migration.storage.removal import (
    how_to_delete_by_hand,
    set_policy_unless_gone,
    wait_until_gone,
)
from migrator.model.doubts import DATA_UNCHECKED, OBJECTS_UNCHECKED
from migrator.model.errors import MigrateError, WaitTimeoutError
from migrator.model.folders import Folder
from migrator.model.kinds import PV
from migrator.model.locations import AnyLocation, AnyLocation_co, Location, PvRoot, require_folder
from migrator.model.objects import Obj, Ref, phase_of
from migrator.model.plan import Volume
from migrator.model.reporting import Reporter
from migrator.model.storage import provisioner_of, reclaim_policy_of
from migrator.model.units import listed
from migrator.model.well_known import is_scratch
from migrator.planning.view import View
from migrator.state.store import stored_runs
from migrator.transfer.mover import FolderFacts, Mover

_building = threading.Lock()


@dataclass(frozen=True)
class Ruling(Generic[AnyLocation_co]):
    folder: AnyLocation_co
    facts: FolderFacts
    entry: RunFolder[Location] | None
    accepted: Collection[str]
    is_named: bool
    """The operator has asked for this very folder, and is told what only it holds."""
    uses: list[Concern] = field(default_factory=list)
    weighing: Weighing = field(default_factory=Weighing)

    @property
    def obstacles(self) -> list[Concern]:
        """First those that cannot be accepted."""
        found = (c for c in (*self.uses, *self.weighing.concerns) if not self._is_waived(c))
        return sorted(found, key=lambda concern: concern.code is not None)

    @property
    def obstacle(self) -> Concern | None:
        return next(iter(self.obstacles), None)

    @property
    def is_unique(self) -> bool | None:
        codes = {concern.code for concern in self.weighing.concerns}
        return None if codes == {DATA_UNCHECKED} else bool(codes)

    @property
    def advice(self) -> str:
        """On how to get past the obstacles, if there is a way."""
        codes = [concern.code.name for concern in self.obstacles if concern.code]
        flags = "".join(f" --accept {code}" for code in dict.fromkeys(codes))
        first = self.obstacle
        return (
            f"{first.fix} To go on all the same, add{flags}.".lstrip()
            if first and first.code
            else ""
        )

    def _is_waived(self, concern: Concern) -> bool:
        if concern.code and concern.code.name in self.accepted:
            return True
        # Whoever names an original takes its copy for sound.
        is_about_the_copy = concern.code and self.entry and self.entry.role == "old"
        return self.is_named and concern.kind == "data" and not is_about_the_copy


class Judge:
    """It goes by the cluster as `view` has it, and looks at the servers with each question."""

    def __init__(
        self,
        view: View,
        runs: RunFolders,
        mover: Mover,
        cancel: threading.Event,
        reporter: Reporter,
        accepted: Collection[str],
    ) -> None:
        self._runs = runs
        self._mover = mover
        self._accepted = accepted
        self.exports = exports_in(view, runs.exports)
        self.users = Users(view, mover, self.exports, runs.new_pvs)
        self.contents = Contents(view, self.users.all, mover, cancel, reporter)

    def ask(
        self,
        folder: AnyLocation,
        facts: FolderFacts,
        entry: RunFolder[Location] | None,
        *,
        is_named: bool = False,
        depth: Depth = "content",
        own_pvs: Collection[str] = (),
    ) -> Ruling[AnyLocation]:
        """With `own_pvs` the run itself asks: neither its records nor those PVs count as users."""
        ruling = Ruling(folder, facts, entry, self._accepted, is_named)
        if facts.exists is False and not facts.problem:
            return ruling
        if facts.problem or not facts.exists:
            cause = (facts.problem or "it cannot be looked at").rstrip(".")
            weighing = Weighing().add(cause, DATA_UNCHECKED if entry else None)
            return replace(ruling, uses=[Concern("used", cause)], weighing=weighing)
        uses = self._uses(folder, facts, entry.pv if entry and own_pvs else "", own_pvs)
        if entry and entry.other_cluster and entry.role == "old" and not own_pvs:
            uses.append(_unseen_cluster(entry.other_cluster))
        if facts.empty:
            weighing = Weighing(remark="it is empty")
        elif entry is None:
            weighing = Weighing().add("no other copy of it is known")
        elif entry.is_needed and not own_pvs:
            weighing = Weighing().add("a rollback or a resume may need it")
        else:
            is_refused = any(concern.code is None for concern in uses)
            weighing = self.contents.weigh(entry, facts, "presence" if is_refused else depth)
            if entry.role == "old" and entry.excludes and not own_pvs:
                weighing.add(f"its copy lacks {listed(list(entry.excludes))}, as its plan asked")
        return replace(ruling, uses=uses, weighing=weighing)

    def remove(self, ruling: Ruling[Location]) -> None:
        assert not ruling.obstacle, "only the judge's yes reaches the code that removes"
        if ruling.facts.exists:
            self._mover.remove_folder(require_folder(ruling.folder))

    def _uses(
        self, folder: Location, facts: FolderFacts, own_volume: str, own_pvs: Collection[str]
    ) -> list[Concern]:
        if isinstance(folder, PvRoot):
            return self.users.of_pv(folder.pv)
        paths = {folder.path, facts.real_path or folder.path}
        plans = filter(None, (self._runs.plan_that_needs(path, but=own_volume) for path in paths))
        needs = [
            Concern("used", f"a rollback or a resume of the plan {one} may need it")
            for one in plans
        ]
        return self.users.concerns(folder, facts, own_pvs) + needs[:1]


class RunJudge(Judge):
    """For the folders of the run at hand."""

    def __init__(self, run: Run, view: View, jobs_in: Run | None) -> None:
        """`jobs_in` is where pods reach the volume, if only they do."""
        self._run, mover = run, jobs_in.mounts if jobs_in else run.mover
        self._records = Records((stored_runs(run.cluster) | {run.plan.id: run.store}).values())
        self._volumes = {volume.pv: volume for volume in run.plan.volumes}
        super().__init__(
            view, self._records.folders(), mover, run.cancel, run.reporter, run.accepted
        )

    def entry_for(self, pv: str, folder: Location) -> RunFolder[Location]:
        """`pv` is the old PV of the volume whose folder it is."""
        run = self._run
        entries = self._records.entries_of(run.plan, run.store, pv, self._volumes.get(pv))
        return next(entry for entry in entries if entry.folder == folder)

    def ask_about(
        self, pv: str, folder: Location, *, is_named: bool = False, depth: Depth = "content"
    ) -> Ruling[Location]:
        run, entry, volume = self._run, self.entry_for(pv, folder), self._volumes.get(pv)
        own_pvs = [pv, *(other.pv for other in (run.plan.followers_of(volume) if volume else ()))]
        if entry.role == "copy":
            own_pvs = [made.pv for made in map(run.store.volume, own_pvs) if made]
        is_left_by_a_twin = bool(volume and volume.twin_claim and entry.role == "old")
        for name in own_pvs if entry.role != "replaced" and not is_left_by_a_twin else ():
            live = run.cluster.get(PV.ref(name))
            if live and (claim := bound_claim(run, live)) and not is_scratch(claim):
                use = Concern("mounted", f"{Ref.of(claim)} is bound to its PV {name}")
                unseen = FolderFacts(exists=None)
                return Ruling(folder, unseen, entry, run.accepted, is_named, [use])
        if isinstance(folder, PvRoot) and _is_being_reclaimed(run.cluster.get(PV.ref(folder.pv))):
            facts = FolderFacts(exists=False)
        else:
            facts = self._mover.inspect([folder])[folder]
        ruling = self.ask(folder, facts, entry, is_named=is_named, depth=depth, own_pvs=own_pvs)
        if volume and volume.twin_claim and facts.exists and isinstance(folder, Folder):
            uses = self._uses_in_the_old_cluster(volume, folder, facts, own_pvs)
            return replace(ruling, uses=ruling.uses + uses)
        return ruling

    def _uses_in_the_old_cluster(
        self, volume: Volume, folder: Folder, facts: FolderFacts, own_pvs: Collection[str]
    ) -> list[Concern]:
        """The old app keeps its claim, which counts only while a pod has it."""
        run = self._run
        if not run.reaches_old:
            return [_unseen_cluster(run.plan.cluster.context)]
        view = run.old.view()
        pods = (pod for user in view.consumers.of_claim(volume.claim or "") for pod in user.pods)
        uses = [
            Concern("mounted", f"{Ref.of(pod)} runs on it")
            for pod in pods
            if folder == volume.location
        ]
        if run.old is not run:
            uses += Users(view, self._mover, self.exports, set()).concerns(folder, facts, own_pvs)
        return uses

    def reclaim(self, ruling: Ruling[Location], root: PvRoot, uid: str) -> str:
        """Has the PV's own driver delete it. Returns what has become of it."""
        assert not ruling.obstacle, "only the judge's yes reaches the code that removes"
        run, ref = self._run, PV.ref(root.pv)
        if run.cluster.is_gone(ref, uid):
            return f"deleted {ref}"
        pv = run.cluster.require(ref)
        by_hand = how_to_delete_by_hand(pv)
        if not provisioner_of(pv):
            return f"{ref} is not needed, and no driver can delete it. {by_hand}"
        # A claim through which a command has mounted the PV would keep it Bound.
        remove_idle_movers(run, root.namespace)
        set_policy_unless_gone(run.cluster, ref, uid, "Delete")
        try:
            wait_until_gone(run.cluster, run.waiter, ref, uid)
        except WaitTimeoutError as error:
            fix = f"See that {provisioner_of(pv)} runs, and repeat this command. Or: {by_hand}"
            raise MigrateError(error.message, fix) from None
        return f"deleted {ref}"


def _unseen_cluster(name: str | None) -> Concern:
    cause = f"the cluster {name or 'that it was moved from'} was not looked at, and may use it"
    return Concern("used", cause, OBJECTS_UNCHECKED, "Make sure that the cluster is gone.")


def _is_being_reclaimed(pv: Obj | None) -> bool:
    return pv is None or (reclaim_policy_of(pv) == "Delete" and phase_of(pv) != "Bound")


def judge_of(run: Run, pv: str, *, afresh: bool = False) -> RunJudge:
    """With the mover of the volume whose old PV that is."""
    view, record = run.view(max_age=0) if afresh else run.view(), run.store.volume(pv)
    jobs_in = run if record and isinstance(record.folder, PvRoot) else None
    if any(volume.pv == pv and not volume.export for volume in run.plan.volumes):
        jobs_in = run.old
    with _building:
        return _judge_with(run, view, jobs_in)


_judge_with = lru_cache(maxsize=3)(RunJudge)
