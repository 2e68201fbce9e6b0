"""One process on each server that watches folders for agents: those in pods, and parked ones."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from migrator.model.errors import InterruptError, MigrateError
from migrator.model.folders import Folder
from migrator.transfer.agent_loader import agent_variables
from migrator.transfer.conversation import Session
from migrator.transfer.mover import Copy
from migrator.transfer.passes import WHY_ALL_IS_READ
from migrator.transfer.script import printable
from migrator.transfer.ssh.remote import Server
from migrator.transfer.ssh.servers import Servers
from migrator.transfer.transport import Call
from migrator.transfer.troubles import TROUBLES


class NoLookoutError(MigrateError):
    """Its message completes a sentence."""


@dataclass
class _Lookout:
    server: Server
    session: Session | None = None
    followed: set[str] = field(default_factory=set)
    turn: threading.Lock = field(default_factory=threading.Lock)

    def order(self, word: str, name: str, rest: str = "") -> dict[str, str]:
        call = Call(f"Watching on {self.server.login}", [f"{word} {name} {rest}"])
        with self.turn:
            try:
                if word == "follow" and not self.session:
                    opening = Call(call.subject, ["look_out"], agent_variables())
                    self.session = self.server.open_session(opening)
                    next(self.session)
                if not self.session:
                    raise NoLookoutError("its lookout has ended")
                return dict(self.session.send(call))
            except (MigrateError, StopIteration) as error:
                self.session = None
                self.followed.clear()
                raise NoLookoutError(str(error).rstrip(".") or "its lookout has ended") from None


class Lookouts:
    """A folder goes by its copy's key and its side."""

    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._lookouts: dict[Server, _Lookout] = {}
        self._places: dict[str, tuple[Server, str]] = {}
        """By a folder's name: its server, and what a lookout there needs to know of it."""
        self._closed_to_us: dict[Server, str] = {}

    def expect(self, copy: Copy, side: str, folder: Folder) -> None:
        """Raises unless a lookout could watch the folder. None does until an agent asks."""
        if (name := f"{copy.key}/{side}") in self._places:
            return
        server = self._servers.at(folder.server)
        if server in self._closed_to_us:
            raise NoLookoutError(self._closed_to_us[server])
        words = ["inspect_passes", *self._servers.paths.place(folder)[:2]]
        try:
            said = dict(server.run(Call(f"Looking at {folder}", words, agent_variables())))
        except InterruptError:
            raise
        except MigrateError as error:
            cause = self._closed_to_us[server] = error.message.rstrip(".")
            raise NoLookoutError(cause) from None
        if obstacle := _obstacle_in(said):
            raise NoLookoutError(f"on {server.login}, {printable(folder.path)} {obstacle}")
        left_alone = [*said["snapshots"].split(), *copy.left_out]
        facts = [said["real_path"], left_alone, bool(said["may_list_clients"])]
        self._places[name] = server, json.dumps(facts)

    def answer(self, key: str, side: str, question: str) -> str:
        """The line for the agent that has asked."""
        name = f"{key}/{side}"
        try:
            lookout = self._lookout_for(name)
            if name not in lookout.followed:
                lookout.order("follow", name, self._places[name][1])
                lookout.followed.add(name)
            return f"answer {lookout.order('ask', name, question)['value']}"
        except (KeyError, NoLookoutError) as error:
            return f"lapse {printable(str(error))}"

    def is_quiet(self, key: str, side: str) -> bool:
        """Whether the folder is sure to be as it was when its agent last asked."""
        with suppress(KeyError, NoLookoutError):
            name = f"{key}/{side}"
            return "quiet" in self._lookout_for(name).order("is-quiet", name)
        return False

    def drop(self, key: str) -> None:
        for name in (f"{key}/source", f"{key}/destination"):
            with suppress(KeyError, NoLookoutError):
                lookout = self._lookout_for(name)
                del self._places[name]
                lookout.followed.remove(name)
                lookout.order("drop", name)

    def close(self) -> None:
        for lookout in list(self._lookouts.values()):
            with lookout.turn:
                if lookout.session:
                    lookout.session.close()
                    lookout.session = None

    def _lookout_for(self, name: str) -> _Lookout:
        server = self._places[name][0]
        return self._lookouts.setdefault(server, _Lookout(server))


def _obstacle_in(said: dict[str, str]) -> str | None:
    if trouble := said["folder"] or (said["hidden_mount"] and "hidden-mount"):
        return TROUBLES[trouble][0]
    if (trust := said["ctime_trust"]) not in ("trusted", "freezes"):
        return f"cannot be watched: {WHY_ALL_IS_READ[trust]}"
    return None if said["watchable"] else "cannot be watched: fanotify needs root and Linux 5.1"
