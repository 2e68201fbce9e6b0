"""A run's records. Each is written to the cluster first, and the cluster's copy is the truth."""

import json
import threading
from collections.abc import Callable
from typing import TypeVar

from pydantic import ValidationError

from migrator.cluster.client import Cluster
from migrator.model.errors import ConflictError, UsageError
from migrator.model.objects import Obj
from migrator.model.plan import Plan, Record
from migrator.model.plan_file import plan_from, stored_form
from migrator.model.upgrades import upgraded_records
from migrator.model.validation import explain
from migrator.state.in_cluster import ClusterStore, stored_plan_ids
from migrator.state.journal import Journal, JournalError
from migrator.state.records import (
    AppRecord,
    CommandRecord,
    PauseRecord,
    Receipt,
    RunRecord,
    VolumeRecord,
)
from migrator.state.renames import inherited

Kept = TypeVar("Kept", bound=Record)

_SHARED_TOPICS = ("plan", "run", "pauses", "app", "site", "volume", "receipt", "history")


class Store:
    """Records are values: change a copy and save it. What `save` refused is not remembered."""

    def __init__(
        self, cluster: ClusterStore | None, journal: Journal | None, plan: Plan | None = None
    ) -> None:
        """`plan` may be a later revision than the stored one. Its apps are the ones asked for."""
        self._plan = plan
        self.journal = journal
        self.journal_error: JournalError | None = None
        self.on_journal_error: Callable[[], None] = lambda: None
        self.pauses_turn = threading.Lock()
        self._cluster = cluster
        self._in_doubt: set[str] = set()
        self.reload()

    def reload(self) -> None:
        local = self.journal.entries() if self.journal else {}
        self._local = {k: v for k, v in local.items() if k.partition("/")[0] in _SHARED_TOPICS}
        self._stored = self._cluster.load() if self._cluster else {}
        texts = self._local | self._stored
        newer = upgraded_records(texts)
        self._texts = {key: text for key, text in texts.items() if key not in newer} | newer
        self._parsed: dict[str, Record] = {}
        if self._plan:
            apps = {name: self.app(name) for name in self.names("app")}
            for name, record in inherited(self._plan, apps).items():
                self._texts[f"app/{name}"] = record.model_dump_json()
                self._parsed[f"app/{name}"] = record

    @property
    def started(self) -> bool:
        return "plan" in self._texts

    def stored_plan(self) -> Plan:
        return plan_from(json.loads(self._texts["plan"]), "the plan stored with the run")

    def is_younger_than_the_run(self, obj: Obj) -> bool:
        """By the API server's clock: only such an object can be one that the run has made."""
        began = self._cluster and self._cluster.created("plan")
        return bool(began and obj["metadata"]["creationTimestamp"] >= began)

    def settled_apps(self) -> list[str]:
        """The apps that a refreshed plan must not touch: only the old plan can roll them back."""
        return [
            name.partition("/")[0]
            for name in self.names("app")
            if (record := self.app(name)).side == "new" or record.cutover or record.finalizing
        ]

    def names(self, topic: str) -> list[str]:
        keys = (key.partition("/") for key in list(self._texts))
        return sorted(name for kind, _, name in keys if kind == topic)

    def check_is_current(self, plan: Plan) -> None:
        if not self.started:
            return
        stored, settled = self.stored_plan(), set(self.settled_apps())
        if stored.revision > plan.revision or any(
            stored.volumes_of(app) != plan.volumes_of(app)
            for app in stored.apps
            if app.name in settled
        ):
            raise ConflictError(
                f"The run of plan {plan.id} has moved on since this copy of the plan was made.",
                "Fetch the current one with `migrate pull`.",
            )
        if stored.revision == plan.revision and stored_form(stored) != stored_form(plan):
            raise ConflictError(
                f"This copy of plan {plan.id} differs from the one that its run works by: it was "
                "edited, or refreshed elsewhere.",
                "Fetch that one with `migrate pull`. To change it, give other options, such as "
                "claim-routes in a --config file, to `migrate plan --refresh`.",
            )

    def begin(self, plan: Plan) -> None:
        """With the lock held: brings the cluster's and the journal's copies into line."""
        self.reload()
        self.check_is_current(plan)
        # The plan is stored last, since upgrading the records needs the plan that they go with.
        self._texts.pop("plan", None)
        self._texts["plan"] = json.dumps(stored_form(plan))
        for key, text in self._texts.items():
            if self._cluster and self._stored.get(key) != text:
                self._cluster.put(key, text)
        self.copy_to_journal()

    def copy_to_journal(self) -> None:
        if stale := {k: text for k, text in self._texts.items() if self._local.get(k) != text}:
            self._write_journal(lambda journal: journal.put(stale))

    def run(self) -> RunRecord:
        return self._read("run", RunRecord) or RunRecord()

    def pauses(self, key: str = "pauses") -> PauseRecord:
        return self._read(key, PauseRecord) or PauseRecord()

    def app(self, name: str) -> AppRecord:
        return self._read(f"app/{name}", AppRecord) or AppRecord()

    def site(self, name: str) -> AppRecord:
        """Of an app or its twin alone. Its cutover stays open for as long as that is stopped."""
        return self._read(f"site/{name}", AppRecord) or AppRecord()

    def volume(self, pv: str) -> VolumeRecord | None:
        return self._read(f"volume/{pv}", VolumeRecord)

    def receipt(self, pv: str) -> Receipt | None:
        """None unless it is of the volume's last move."""
        receipt, volume = self._read(f"receipt/{pv}", Receipt), self.volume(pv)
        evidence = volume.evidence if volume else None
        is_current = receipt and evidence and receipt.committed_at == evidence.at
        return receipt if is_current else None

    def receipts(self) -> list[Receipt]:
        found = filter(None, map(self.receipt, self.names("receipt")))
        return sorted(found, key=lambda receipt: receipt.claim)

    def command(self, name: str) -> CommandRecord | None:
        return self._read(f"history/{name}", CommandRecord)

    def remove(self, key: str) -> None:
        assert self._cluster, "only a run with a cluster removes records"
        self._write_journal(lambda journal: journal.remove(key))
        self._cluster.remove(key)
        del self._texts[key]

    def update_run(self, **changes: object) -> None:
        self.save("run", self.run().model_copy(update=changes))

    def save(self, key: str, record: Record) -> None:
        text = record.model_dump_json()
        if text == self._texts.get(key) and key not in self._in_doubt:
            return
        assert self._cluster, "only a run with a cluster saves records"
        self._in_doubt.add(key)  # A write that fails may have arrived all the same.
        self._cluster.put(key, text)
        self._in_doubt.discard(key)
        self._texts[key], self._parsed[key] = text, record
        self.note_locally(key, text)

    def note_locally(self, key: str, text: str) -> None:
        self._write_journal(lambda journal: journal.put({key: text}))

    def log(self, scope: str, step: str, outcome: str, text: str) -> None:
        self._write_journal(lambda journal: journal.log(scope, step, outcome, text))

    def _write_journal(self, write: Callable[[Journal], None]) -> None:
        """A full disk here must end the run, but not keep it from bringing apps back up."""
        if self.journal and not self.journal_error:
            try:
                write(self.journal)
            except JournalError as error:
                self.journal_error = error
                self.on_journal_error()

    def _read(self, key: str, model: type[Kept]) -> Kept | None:
        if key not in self._parsed and key in self._texts:
            try:
                self._parsed[key] = model.model_validate_json(self._texts[key])
            except ValidationError as error:
                raise UsageError(
                    f"The run's record {key} is damaged: {explain(error)}.",
                    "Move the journal aside and run `migrate pull`.",
                ) from None
        record = self._parsed.get(key)
        return record if isinstance(record, model) else None


def stored_runs(cluster: Cluster) -> dict[str, Store]:
    """By plan id, to be read."""
    return {found: Store(ClusterStore(cluster, found), None) for found in stored_plan_ids(cluster)}
