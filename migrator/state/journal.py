"""The SQLite journal: every step before and after it acts, and the run's records."""

import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock
from sqlalchemy import URL, Insert, StaticPool, delete, insert
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session, SQLModel, col, create_engine, select

from migrator.model.errors import ConflictError, MigrateError, UsageError
from migrator.state.journal_tables import JOURNAL_FORMAT, Entry, Event

_REBUILD = "Move it aside and run `migrate pull`, which rebuilds it from the cluster."
_PUT = insert(Entry).prefix_with("OR REPLACE")
_LOG = insert(Event)


class JournalError(MigrateError):
    """The journal could not be written, as on a full disk."""


class Journal:
    """One plan's part of a journal file. Safe to use from many threads."""

    def __init__(self, path: Path, plan_id: str) -> None:
        self.path = path
        self._plan = plan_id
        self._turn = threading.Lock()
        self._writer = filelock.FileLock(f"{path}-lock", thread_local=False)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            poolclass=StaticPool,
            connect_args={"check_same_thread": False, "timeout": 30},
        )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._prepare()
        except (DBAPIError, OSError) as error:
            cause = getattr(error, "orig", error)
            raise UsageError(f"Cannot open the journal {path}: {cause}.", _REBUILD) from None

    def _prepare(self) -> None:
        with self._engine.connect() as connection:
            sql = connection.exec_driver_sql
            found = sql("PRAGMA user_version").scalar_one()
            if found > JOURNAL_FORMAT:
                raise UsageError(
                    f"The journal {self.path} has format {found}; "
                    f"this release reads up to {JOURNAL_FORMAT}.",
                    "Upgrade migrate.",
                )
            if sql("PRAGMA quick_check").scalar() != "ok":
                raise UsageError(f"The journal {self.path} is damaged.", _REBUILD)
            sql("PRAGMA synchronous = FULL")
            if not found:
                sql("PRAGMA journal_mode = WAL")
                SQLModel.metadata.create_all(connection)
                sql(f"PRAGMA user_version = {JOURNAL_FORMAT}")
                connection.commit()

    def claim(self) -> str:
        """Becomes the file's only writer. Returns the id that tells this journal from others."""
        try:
            self._writer.acquire(timeout=0)
        except filelock.Timeout:
            raise ConflictError(
                f"Another migrate on this machine is using {self.path}.",
                "Let it finish; `migrate status` shows who it is and where it stands.",
            ) from None
        with self._in_turn(), self._engine.connect() as connection:
            if connection.exec_driver_sql("PRAGMA user_version").scalar_one() < JOURNAL_FORMAT:
                connection.exec_driver_sql(f"PRAGMA user_version = {JOURNAL_FORMAT}")
                connection.commit()
        if not (identity := self.entries().get("journal")):
            identity = uuid.uuid4().hex
            self.put({"journal": identity})
        # A copy of the file has a writer of its own.
        return f"{identity}-{self.path.stat().st_ino}"

    def entries(self) -> dict[str, str]:
        with self._in_turn(), Session(self._engine) as session:
            rows = session.exec(select(Entry.key, Entry.body).where(Entry.plan == self._plan))
            return dict(rows.all())

    def put(self, bodies: Mapping[str, str]) -> None:
        self._write(_PUT, [{"plan": self._plan, "key": k, "body": b} for k, b in bodies.items()])

    def remove(self, key: str) -> None:
        with self._in_turn(), self._engine.begin() as connection:
            ours = delete(Entry).where(col(Entry.plan) == self._plan)
            connection.execute(ours.where(col(Entry.key) == key))

    def log(self, scope: str, step: str, outcome: str, text: str) -> None:
        # File names need not be UTF-8, and a message may quote one.
        text = text.encode(errors="backslashreplace").decode()
        event = {"scope": scope, "step": step, "outcome": outcome, "text": text}
        self._write(_LOG, [{"plan": self._plan, "at": datetime.now(UTC), **event}])

    def events(self) -> list[Event]:
        with self._in_turn(), Session(self._engine) as session:
            query = select(Event).where(Event.plan == self._plan).order_by(col(Event.id))
            return list(session.exec(query))

    def close(self) -> None:
        self._engine.dispose()
        self._writer.release()

    def _write(self, statement: Insert, rows: list[dict[str, object]]) -> None:
        """Without the ORM's objects, which cost more than the write, and in the downtime."""
        with self._in_turn(), self._engine.begin() as connection:
            connection.execute(statement, rows)

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except DBAPIError as error:
            raise JournalError(
                f"Cannot use the journal {self.path}: {error.orig}.",
                f"Free space on its disk and repeat this command. If it is damaged: {_REBUILD}",
            ) from None


@contextmanager
def journal_to_read(path: Path, plan_id: str) -> Iterator[Journal | None]:
    """SQLite writes beside a file even to read it, so one in a read-only place is copied."""
    with ExitStack() as stack:
        if path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
            try:
                shutil.copyfile(path, copy)
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{path}-wal", f"{copy}-wal")
            except OSError as error:
                raise UsageError(
                    f"Cannot read the journal {path}: {error.strerror}.",
                    "Fetch a copy of your own with `migrate pull --out FILE`.",
                ) from None
            path = copy
        yield stack.enter_context(closing(Journal(path, plan_id))) if path.exists() else None
