"""Which sides of a copy a watcher vouches for, and what its server says of the source's writers."""

import os
import time
from typing import Dict, List, Set, cast

from . import clients
from .hearsay import Hearsay
from .reporting import AgentError, say
from .settings import DISK, MOUNT, Settings
from .side import Side

_LONGEST_WAIT_FOR_CLIENTS = 30.0


class Watching:
    def __init__(self, sides: Dict[str, Side], settings: Settings) -> None:
        self._sides = sides
        self._settings = settings
        self._watchable = {
            name: side
            for name, side in sides.items()
            if settings.kinds[name] != MOUNT or name in settings.looked_out_for
        }
        self._listening = self._watchable if settings.watch else {}
        self.vouched: Set[str] = set()
        """The sides whose watcher has been listening since they were last made sure of."""

    def start(self) -> None:
        for name, side in self._listening.items():
            if side.watch():
                self.vouched.discard(name)

    def listening(self) -> Set[str]:
        return {name for name, side in self._listening.items() if not side.lapse()}

    def vouches_for(self, name: str) -> bool:
        self._note_lapses()
        return name in self.vouched

    def is_complete(self) -> bool:
        self._note_lapses()
        return len(self.vouched) == len(self._sides)

    def is_blind(self, name: str) -> bool:
        """Whether that side can have changed with no sign but in its content."""
        return not self.vouches_for(name) and self._settings.may_freeze[name]

    def expected(self) -> Set[str]:
        """The sides that a watcher is likely to vouch for in the last pass."""
        if self._settings.watch:
            return set(filter(self.vouches_for, self._sides))
        return {name for name, side in self._watchable.items() if side.could_watch()}

    def _note_lapses(self) -> None:
        for name, side in self._listening.items():
            lapse = side.lapse()
            if lapse:
                self.vouched.discard(name)
                # A new disk is walked instead, which is not worth a warning.
                if (name, self._settings.kinds[name]) != ("destination", DISK):
                    say("lapse", lapse)

    def writers(self) -> List[clients.Writer]:
        source = self._sides["source"]
        if not self._settings.is_in_a_pod:
            return clients.writers(source, self._settings.may_list_clients)
        return cast(Hearsay, source).writers() if "source" in self._settings.looked_out_for else []

    def may_have_writers(self) -> bool:
        if self._settings.is_in_a_pod:
            return "source" in self._settings.looked_out_for
        return clients.are_at_work(self._sides["source"], self._settings.may_list_clients)

    def wait_for_writers(self) -> None:
        deadline = time.monotonic() + min(self._settings.patience, _LONGEST_WAIT_FOR_CLIENTS)
        for writers in iter(self.writers, []):
            if time.monotonic() > deadline:
                address, name, path = writers[0]
                raise AgentError(
                    f"the NFS client {address} ({name}) still has {os.fsdecode(path)} open for "
                    "writing",
                    "Stop what writes there, or unmount the volume on that host, then run the "
                    "command again.",
                )
            time.sleep(0.05)
