"""The agents that stay between passes, to follow a copy through its window."""

from migrator.model.errors import UnreachableError
from migrator.transfer.conversation import Session
from migrator.transfer.script import Record, printable
from migrator.transfer.transport import Call


class Agents:
    """By a copy's key. Only one thread at a time works on a copy."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._lapses: dict[str, dict[str, bool]] = {}
        """Why a copy was not watched throughout, and whether that has been told."""

    def __contains__(self, key: str) -> bool:
        return key in self._sessions

    def keep(self, key: str, session: Session, records: list[Record]) -> list[Record]:
        """Returns the records, with a warning for each lapse that has not been told."""
        for name, cause in records:
            if name == "lapse":
                self.note_lapse(key, printable(cause))
        if records[-1].name == "done":
            self._sessions[key] = session
        else:
            session.close()
        return [*records, *self.warnings(key)]

    def ask(self, key: str, call: Call) -> list[Record] | None:
        """None when there is no agent to ask any more. The caller then starts afresh."""
        if not (session := self._sessions.pop(key, None)):
            return None
        try:
            records = session.send(call)
        except UnreachableError as error:
            self.note_lapse(key, error.message.partition(" failed: ")[2].rstrip("."))
            return None
        if "moved" in dict(records):
            session.close()
            self.note_lapse(key, "a folder was replaced, or something was mounted in it")
            return None
        return self.keep(key, session, records)

    def note_lapse(self, key: str, cause: str) -> None:
        self._lapses.setdefault(key, {}).setdefault(cause, False)

    def warnings(self, key: str) -> list[Record]:
        lapses = self._lapses.get(key, {})
        untold = [cause for cause, told in lapses.items() if not told]
        lapses |= dict.fromkeys(untold, True)
        text = "No watcher vouches for this volume ({}), so it is checked the slow way."
        return [Record("warning", text.format(cause)) for cause in untold]

    def release(self, key: str) -> None:
        if session := self._sessions.pop(key, None):
            session.close()

    def close(self) -> None:
        for key in list(self._sessions):
            self.release(key)
