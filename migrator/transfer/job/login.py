"""What a login on the old server adds to a copy that pods make: a lookout there."""

from collections.abc import Container

from migrator.model.folders import Folder
from migrator.transfer.mover import Copy
from migrator.transfer.script import Record
from migrator.transfer.ssh.lookouts import Lookouts, NoLookoutError
from migrator.transfer.ssh.servers import Servers

WHAT_A_LOGIN_SAVES = (
    "With a root login there (--ssh, --sudo), only what changed is read while the app is down. "
    "Without, all data is. To try no login, give --mover job."
)


class Login:
    def __init__(self, servers: Servers, old_servers: Container[str]) -> None:
        """It logs in to `old_servers` alone."""
        self._servers = servers
        self._old_servers = old_servers
        self._lookouts = Lookouts(servers)
        self._obstacles: dict[str, str] = {}
        self._heard: set[str] = set()
        """The copies whose source was equal, under its lookout, when their agent last spoke."""

    def looked_out_for(self, copy: Copy) -> list[str]:
        """The sides that a lookout can watch."""
        found = []
        for side, folder in (("source", copy.source), ("destination", copy.destination)):
            if isinstance(folder, Folder) and folder.server in self._old_servers:
                try:
                    self._lookouts.expect(copy, side, folder)
                except NoLookoutError as error:
                    self._obstacles[copy.key] = error.message
                else:
                    found.append(side)
        return found

    def remark(self, copy: Copy) -> str | None:
        cause = self._obstacles.get(copy.key)
        return cause and f"Nothing watches the old folder: {cause}. {WHAT_A_LOGIN_SAVES}"

    def answer(self, copy: Copy, side: str, question: str) -> str:
        return self._lookouts.answer(copy.key, side, question)

    def note(self, copy: Copy, records: list[Record]) -> None:
        """Of each reply of the copy's agent; and with none, of each order."""
        if Record("source_is_heard", "") in records:
            self._heard.add(copy.key)
        else:
            self._heard.discard(copy.key)

    def is_quiet(self, copy: Copy) -> bool:
        """For once the pod has gone: whether the source is still as its agent left it."""
        if copy.key in self._heard and self._lookouts.is_quiet(copy.key, "source"):
            return True
        self._heard.discard(copy.key)
        return False

    def drop(self, copy: Copy) -> None:
        self._heard.discard(copy.key)
        self._lookouts.drop(copy.key)

    def close(self) -> None:
        self._lookouts.close()
        self._servers.close()
