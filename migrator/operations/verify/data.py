"""Compares each copy with its old folder while that exists, and stores a receipt."""

from dataclasses import replace

from migrator.migration.context import AppMove, Run
from migrator.migration.cutover.late_writes import what_to_do_about_late_writes
from migrator.migration.disposal.contents import Weighing
from migrator.migration.disposal.judge import judge_of
from migrator.migration.passes import VOLUMES_AT_ONCE
from migrator.model.doubts import COPY_CHANGED, COPY_DAMAGED, COPY_MISSING, DATA_UNCHECKED
from migrator.model.errors import InterruptError, MigrateError
from migrator.model.findings import Code
from migrator.model.parallel import each
from migrator.model.plan import Volume
from migrator.model.units import count
from migrator.operations.verify.results import Check, failed, passed, skipped
from migrator.routes import Does
from migrator.state.records import Receipt

_DAMAGE = (COPY_MISSING, COPY_DAMAGED, COPY_CHANGED)


def check_data(run: Run, *, quick: bool) -> list[Check]:
    moves = [AppMove(run, app) for app in run.plan.apps]
    due = [
        _Comparison(move, volume, quick)
        for move in moves
        if move.record.side == "new" and not move.record.cutover
        for volume in move.volumes(Does.HAS_COPY)
        if volume.pv not in move.record.sources_deleted
    ]
    return [check for checks in each(_Comparison.run, due, VOLUMES_AT_ONCE) for check in checks]


class _Comparison:
    def __init__(self, move: AppMove, volume: Volume, quick: bool) -> None:
        self._move = move
        self._volume = volume
        self._quick = quick

    def run(self) -> list[Check]:
        run, volume = self._move.run, self._volume
        self._move.note(f"Comparing {volume.claim} with its old folder")
        try:
            judge, old = judge_of(run, volume.pv), volume.location
            facts = run.mover_for(volume).inspect([old])[old]
        except InterruptError:
            raise
        except MigrateError as error:
            return [self._unchecked(error.message, error.fix)]
        if facts.problem or not facts.exists:
            return [self._unchecked(f"The old folder: {facts.problem or 'it is gone'}.", "")]
        # What an earlier receipt says is looked at again here.
        entry = replace(judge.entry_for(volume.pv, old), receipt=None)
        found = judge.contents.weigh(entry, facts, "metadata" if self._quick else "content")
        if found.receipt and not self._quick:
            self._store(found.receipt)
        return [*self._late_writes(found), self._data(found)]

    def _unchecked(self, cause: str, fix: str) -> Check:
        """After `finalize` the old server may be gone for good."""
        detail = f"It cannot be checked. {cause}"
        if self._move.record.finalizing or DATA_UNCHECKED.name in self._move.run.accepted:
            return skipped("data", self._volume.source, detail)
        return failed("data", self._volume.source, detail, _or_accept(fix, DATA_UNCHECKED))

    def _late_writes(self, found: Weighing) -> list[Check]:
        source, proof = self._volume.source, self._move.replacement(self._volume).evidence
        if not (sight := found.sight):
            return []
        if (late := proof and proof.late_writes) or sight.changed:
            detail = late or sight.late_writes_to(self._volume.location)
            return [failed("late-writes", source, detail, what_to_do_about_late_writes(self._move))]
        if sight.changed is False:
            return [passed("late-writes", source, "unchanged since the cutover")]
        if sight.trouble and DATA_UNCHECKED.name not in self._move.run.accepted:
            detail = f"It cannot be checked. {sight.trouble.message}"
            return [failed("late-writes", source, detail, sight.trouble.fix)]
        return [skipped("late-writes", source, sight.why_unknown)]

    def _data(self, found: Weighing) -> Check:
        source, receipt = self._volume.source, found.receipt
        counts = _counts(receipt, self._quick) if receipt else ""
        for concern in found.concerns:
            code, cause = concern.code, concern.cause[0].upper() + concern.cause[1:]
            if code and code in _DAMAGE and code.name not in self._move.run.accepted:
                detail = f"{cause}. {counts}".rstrip()
                return failed("data", source, detail, _or_accept(concern.fix, code))
        if receipt:
            return passed("data", source, counts)
        last = found.concerns[-1]
        if last.code in _DAMAGE:
            return skipped("data", source, last.cause)
        return self._unchecked(f"{last.cause.removeprefix('it cannot be checked: ')}.", last.fix)

    def _store(self, receipt: Receipt) -> None:
        try:
            self._move.run.store.save(f"receipt/{self._volume.pv}", receipt)
        except MigrateError as error:
            self._move.warn(f"The receipt of {receipt.claim} was not stored. {error.message}")


def _or_accept(fix: str, code: Code) -> str:
    return f"{fix} If that is as it should be, add --accept {code.name}.".lstrip()


def _counts(receipt: Receipt, quick: bool) -> str:
    how = " by size and time" if quick else ""
    return (
        f"{receipt.claim}: {receipt.equal:,} of {count(receipt.files, 'file')} equal{how}; "
        f"{receipt.changed:,} changed, {receipt.added:,} added and {receipt.removed:,} removed "
        "since the cutover" + f"; left out: {', '.join(receipt.left_out)}" * bool(receipt.left_out)
    )
