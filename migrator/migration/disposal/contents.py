"""Whether a folder that a run has left holds anything that its counterpart lacks."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from migrator.diagnosis.leftovers import RunFolder, User
from migrator.migration import evidence
from migrator.migration.disposal.concerns import Concern
from migrator.migration.evidence import Sight
from migrator.model.doubts import COPY_CHANGED, COPY_DAMAGED, COPY_MISSING, DATA_UNCHECKED
from migrator.model.errors import InterruptError, MigrateError
from migrator.model.findings import CODES, Code
from migrator.model.folders import Folder, FolderIndex
from migrator.model.kinds import PV
from migrator.model.locations import Location, PvRoot
from migrator.model.objects import Obj, key_of
from migrator.model.reporting import Reporter
from migrator.model.units import count
from migrator.model.well_known import is_scratch
from migrator.planning.view import View
from migrator.state.records import Receipt
from migrator.transfer.mover import Entries, FolderFacts, Mover, Progress, Tally

Depth = Literal["presence", "metadata", "fingerprints", "content"]
"""How far the two are compared: not at all; by size and time; by content where no fingerprint
vouches; by content."""

_REPAIR = "Restore those files from the old folder, then run `migrate verify`."


@dataclass
class Weighing:
    concerns: list[Concern] = field(default_factory=list)
    remark: str = ""
    """Why it holds nothing unique, if so."""
    sight: Sight | None = None
    receipt: Receipt | None = None

    def add(self, cause: str, code: Code | None = None, fix: str = "") -> "Weighing":
        self.concerns.append(Concern("data", cause.rstrip("."), code, fix))
        return self


class Contents:
    def __init__(
        self,
        view: View,
        users: Sequence[User],
        mover: Mover,
        cancel: threading.Event,
        reporter: Reporter,
    ) -> None:
        self._view = view
        self._users = FolderIndex((user.folder, user) for user in users)
        self._mover = mover
        self._cancel = cancel
        self._reporter = reporter

    def weigh(self, entry: RunFolder[Location], facts: FolderFacts, depth: Depth) -> Weighing:
        found = Weighing()
        if entry.role == "replaced":
            return found.add("no other folder has these versions")
        if entry.counterpart is None:
            is_old = entry.role == "old"
            return found.add("its data was not copied" if is_old else "no plan has its source")
        try:
            if self._is_there(entry, entry.counterpart, facts, found):
                weigh = self._weigh_original if entry.role == "old" else self._weigh_copy
                weigh(entry, entry.counterpart, depth, found)
        except InterruptError:
            raise
        except MigrateError as error:
            found.add(f"it cannot be checked: {error.message}", DATA_UNCHECKED, error.fix)
        return found

    def _is_there(
        self, entry: RunFolder[Location], other: Location, facts: FolderFacts, found: Weighing
    ) -> bool:
        if isinstance(other, Folder):
            theirs = self._mover.inspect([other])[other]
        elif not (entry.role == "copy" and entry.other_cluster) and not self._view.snapshot.get(
            PV.ref(other.pv)
        ):
            theirs = FolderFacts(exists=False)
        elif self._mover.name == "job":
            theirs = self._mover.inspect([other])[other]
        else:
            raise MigrateError(f"only a pod can look at {other}.", "Use --mover job.")
        if theirs.exists is None or (theirs.exists and theirs.problem):
            raise MigrateError(f"{other}: {theirs.problem}")
        if self._mover.name == "ssh" and theirs.identity and theirs.identity == facts.identity:
            raise MigrateError(f"{other} leads to this very folder.", "Check --ssh and --path-map.")
        if entry.excludes and theirs.empty:
            facts = self._mover.leaving_out(entry.excludes).inspect([entry.folder])[entry.folder]
        if theirs.exists and (facts.empty or not theirs.empty):
            return True
        if entry.role == "old":
            state = "is empty" if theirs.exists else "cannot be found"
            fix = theirs.problem or "This may be the only copy: keep it, or restore from it."
            found.add(f"the copy {other} {state}", COPY_MISSING, fix)
        else:
            found.add(f"its source {other} is {'empty' if theirs.exists else 'gone'}")
        return False

    def _weigh_original(
        self, entry: RunFolder[Location], copy: Location, depth: Depth, found: Weighing
    ) -> None:
        proof = entry.evidence
        sight = found.sight = self._look(
            entry, copy, proof.fingerprints.get("old") if proof else None, depth
        )
        tally = self._tally(entry, copy, depth, is_vouched_for=sight.changed is False)
        self._weigh_changes(entry, sight, tally if depth != "metadata" else None, found)
        found.remark = "it is unchanged since its data was copied"
        if not self._is_in_use(copy):
            what = "the claim is no longer bound to" if self._pvs_on(copy) else "nothing mounts"
            found.add(f"{what} the copy {copy}")
        if tally is None:
            return
        is_whole = not (sight.changed or (proof and proof.late_writes))
        found.receipt = _receipt(entry, copy, tally, is_whole)
        known = entry.receipt
        if tally.damaged.number:
            cause = f"the copy {copy} is damaged: {_some(tally.damaged)} changed with no sign of it"
            found.add(cause, COPY_DAMAGED, _REPAIR)
        elif known and known.damaged:
            some = _some(Entries(known.damaged, known.damage))
            found.add(f"`migrate verify` found {some} damaged in the copy", COPY_DAMAGED, _REPAIR)
        parts = (tally.changed, tally.added, tally.removed)
        changes = Entries(sum(p.number for p in parts), [n for p in parts for n in p.examples])
        if changes.number and is_whole and not self._is_mounted(copy):
            cause = f"no workload mounts the copy {copy}, yet {_some(changes)} changed there"
            found.add(cause, COPY_CHANGED, "Find out who changed it.")

    def _weigh_copy(
        self, entry: RunFolder[Location], source: Location, depth: Depth, found: Weighing
    ) -> None:
        proof = entry.evidence
        if proof:
            sight = self._look(entry, source, proof.fingerprints.get("new"), depth)
        else:  # Nothing was bound to it, and its seal has no content to go by.
            sight = self._look(entry, source, entry.seal, "metadata")
            sight = Sight(False) if sight.changed is None and not sight.trouble else sight
            # A live pass may have caught a file in mid-write.
            depth = "fingerprints" if depth == "content" else depth
        tally = self._tally(entry, source, depth, is_vouched_for=sight.changed is False)
        if proof and "new" not in proof.fingerprints and not (tally and _is_all_there(tally)):
            found.add("its app has run on it, and may have left writes there")
            return
        self._weigh_changes(entry, sight, tally, found)
        found.remark = (
            "it is unchanged since its data was copied" if proof else "no app has run on it"
        )
        lacking = (tally.damaged, *([] if proof else [tally.newer])) if tally else ()
        for entries in (entries for entries in lacking if entries.number):
            found.add(f"it has {_some(entries)} that its source {source} lacks")

    def _weigh_changes(
        self, entry: RunFolder[Location], sight: Sight, tally: Tally | None, found: Weighing
    ) -> None:
        proof, is_all_there = entry.evidence, tally is not None and _is_all_there(tally)
        if proof and proof.late_writes:
            found.add(proof.late_writes)
        elif sight.changed and is_all_there and (entry.is_half_deleted or not proof):
            pass  # A deletion was cut short.
        elif sight.changed and entry.is_half_deleted:
            found.add(
                "its deletion was cut short or still runs on the server, and what is left cannot "
                "be told from new writes"
            )
        elif sight.changed:
            since = "the cutover" if proof else "it was copied"
            found.add(f"it has changed since {since}{sight.names}")
        elif sight.changed is None and not is_all_there:
            fix = sight.trouble.fix if sight.trouble else ""
            found.add(f"it may have changed. {sight.why_unknown}", DATA_UNCHECKED, fix)
        for code, cause in proof.doubts.items() if proof else ():
            found.add(cause, CODES[code], "Compare the two folders with `migrate verify`.")

    def _look(
        self, entry: RunFolder[Location], twin: Location, fingerprint: str | None, depth: Depth
    ) -> Sight:
        quick = depth in ("presence", "metadata")
        return evidence.look(
            self._mover.leaving_out(entry.excludes),
            entry.folder,
            fingerprint,
            self._cancel,
            twin=twin,
            lacks=entry.lacks,
            quick=quick,
        )

    def _tally(
        self, entry: RunFolder[Location], other: Location, depth: Depth, *, is_vouched_for: bool
    ) -> Tally | None:
        def show(progress: Progress) -> None:
            self._reporter.transfer(entry.claim, progress.phase, 0, progress.files, None)

        if depth == "presence":
            return None
        try:
            return self._mover.leaving_out(entry.excludes).tally(
                entry.folder,
                other,
                since=entry.evidence.at if entry.evidence else None,
                quick=depth == "metadata" or (depth == "fingerprints" and is_vouched_for),
                on_progress=show,
                cancel=self._cancel,
                lacks=entry.lacks,
            )
        finally:
            self._reporter.transfer_ended(entry.claim)

    def _pvs_on(self, folder: Location) -> list[Obj]:
        if isinstance(folder, PvRoot):
            names = [folder.pv]
        else:
            names = [user.pv for user in self._users.overlapping(folder) if user.pv]
        return list(filter(None, (self._view.snapshot.get(PV.ref(name)) for name in names)))

    def _claims_on(self, folder: Location) -> list[Obj]:
        claims = map(self._view.claim_bound_to, self._pvs_on(folder))
        return [claim for claim in claims if claim and not is_scratch(claim)]

    def _is_in_use(self, folder: Location) -> bool:
        return bool(self._claims_on(folder)) or self._is_mounted(folder)

    def _is_mounted(self, folder: Location) -> bool:
        consumers = self._view.consumers
        by_claim = (consumers.of_claim(key_of(claim)) for claim in self._claims_on(folder))
        return any(by_claim) or (isinstance(folder, Folder) and any(consumers.of_folder(folder)))


def _is_all_there(tally: Tally) -> bool:
    return not (tally.changed.number or tally.removed.number or tally.damaged.number)


def _some(entries: Entries) -> str:
    return f"{count(entries.number, 'file')} ({', '.join(entries.examples[:5])})"


def _receipt(entry: RunFolder[Location], copy: Location, tally: Tally, is_whole: bool) -> Receipt:
    return Receipt(
        claim=entry.claim,
        old=str(entry.folder),
        new=str(copy),
        committed_at=entry.evidence.at if entry.evidence else None,
        compared_at=datetime.now(UTC),
        files=tally.files,
        bytes=tally.bytes,
        sha256=tally.sha256 if is_whole else None,
        equal=tally.equal,
        changed=tally.changed.number,
        added=tally.added.number,
        removed=tally.removed.number,
        damaged=tally.damaged.number,
        damage=tally.damaged.examples,
        left_out=list(entry.excludes),
    )
