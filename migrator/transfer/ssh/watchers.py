"""The agents that stay on their servers between passes, to watch a copy through its window."""

import threading

from migrator.model.errors import UnreachableError
from migrator.transfer.script import Record, printable
from migrator.transfer.ssh.remote import Session
from migrator.transfer.transport import Call

# Each takes two of the 128 fanotify groups that a user may have, and hears its whole file system.
_MOST = 48


class Watchers:
    """By a copy's key. Only one thread at a time works on a copy."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sessions: dict[str, Session | None] = {}
        self._lapses: dict[str, dict[str, bool]] = {}
        """Why a copy was not watched throughout, and whether that has been told."""

    def reserve(self, key: str) -> bool:
        with self._lock:
            if key in self._sessions or len(self._sessions) < _MOST:
                self._sessions.setdefault(key, None)
                return True
        self._note(key, f"{_MOST} other volumes are watched already")
        return False

    def keep(self, key: str, session: Session, records: list[Record]) -> None:
        for name, cause in records:
            if name == "lapse":
                self._note(key, printable(cause))
        if records[-1].name == "done":
            self._sessions[key] = session
        else:
            session.close()
            self._sessions.pop(key, None)

    def ask(self, key: str, call: Call) -> list[Record] | None:
        """None when there is no agent to ask any more. The caller then starts afresh."""
        if not (session := self._sessions.pop(key, None)):
            return None
        try:
            records = session.send(call)
        except UnreachableError as error:
            self._note(key, error.message.partition(" failed: ")[2].rstrip("."))
            return None
        self.keep(key, session, records)
        if "moved" in dict(records):
            self._note(key, "a folder was replaced, or something was mounted in it")
            return None
        return records

    def news(self, key: str) -> tuple[str, ...]:
        lapses = self._lapses.get(key, {})
        untold = [cause for cause, told in lapses.items() if not told]
        lapses |= dict.fromkeys(untold, True)
        return tuple(
            f"No watcher vouches for this volume ({cause}), so it is checked the slow way."
            for cause in untold
        )

    def release(self, key: str) -> None:
        if session := self._sessions.pop(key, None):
            session.close()

    def close(self) -> None:
        for key in list(self._sessions):
            self.release(key)

    def _note(self, key: str, cause: str) -> None:
        self._lapses.setdefault(key, {}).setdefault(cause, False)
