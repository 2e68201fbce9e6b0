"""Makes the destination equal the source, and keeps track of what is not known to be equal."""

import os
import time
from typing import Dict, Iterable, List, Optional, Set

from . import entries
from .copier import Copier
from .entries import VANISHED, Attributes, is_folder, is_large, kind_of
from .large_files import NOT_HASHED, LargeFiles
from .reporting import say, say_paths
from .settings import Settings
from .side import FEW_TO_FLUSH, Reading, Side
from .tree import ROOT, with_parents

_BATCH = 50_000
_SECOND = 10**9


def state_of(reading: Reading, content: bytes) -> bytes:
    return b"%d " % reading[0] + reading[1] + content


class Mirror:
    """Every path that is not `pending` was equal on both sides, at the stamps in their listings."""

    def __init__(self, source: Side, destination: Side, settings: Settings) -> None:
        self.source = source
        self.destination = destination
        self.pending: Set[bytes] = set()
        self.states: Optional[Dict[bytes, bytes]] = None
        """Where ctime tells nothing: what each entry of the source held when it was equal."""
        self.hash_large_files = False
        self.large = LargeFiles(source, destination, settings)
        self.large_file_seconds = 0.0
        self._settings = settings
        self._copier = Copier(source, settings)
        self._equal_content: Dict[bytes, bytes] = {}
        self._written: Dict[bytes, bytes] = {}

    def sync(self, live: bool) -> Set[bytes]:
        """Puts right what is pending, and compares it. Returns all that it looked at."""
        self._add_hard_links()
        looked_at = set(self.pending)
        repairable = self._repairable()
        self.compare(self.pending - repairable)
        linked = self.source.hard_links(self.pending)
        wrong = (self.pending | linked.keys()) - repairable
        self.pending |= wrong
        if not self.pending:
            return looked_at
        say("phase", "copying")
        repairable |= self._copy(wrong, linked, live)
        repaired = self._repair(repairable)
        folders = {p for p in with_parents(self.pending) if p in self.source.tree.folders}
        self.destination.finish_folders(self._attributes_of(folders))
        say("changed", len((wrong | repaired) - {ROOT}))
        say("phase", "comparing")
        if len(wrong) > FEW_TO_FLUSH:
            self.destination.begin_flush()
        self.pending |= folders
        self.pending |= self.look_at_destination(folders | repairable)
        looked_at |= self.pending
        if self._settings.keep:
            copies = self.destination.stamps(wrong).items()
            self._written.update((path, stamp) for path, stamp in copies if not is_folder(stamp))
        self.compare(set(self.pending))
        self._equal_content.clear()
        return looked_at

    def look_at_destination(self, paths: Set[bytes], walk: bool = False) -> Set[bytes]:
        """With no watcher there, it looks at other paths only if it may `walk`."""
        changed, heard = self.destination.refresh(paths, walk)
        for path in heard:
            self._equal_content.pop(path, None)
        return changed

    def compare(self, paths: Set[bytes]) -> None:
        """Takes those that are equal out of `pending`."""
        ordered = sorted(paths)
        for start in range(0, len(ordered), _BATCH):
            self._compare(ordered[start : start + _BATCH])
        # A set keeps its table when it empties, and each loop in the downtime would cross all that.
        self.pending = set(self.pending)

    def _compare(self, paths: List[bytes]) -> None:
        ours, theirs = self.source.stamps(paths), self.destination.stamps(paths)
        our_links, their_links = self.source.hard_links(ours), self.destination.hard_links(theirs)
        alike = []
        for path in paths:
            if path not in ours and path not in theirs:
                self._settle(path, None)
            elif _look_alike(ours.get(path), theirs.get(path)) and (
                our_links.get(path) == their_links.get(path)
            ):
                alike.append(path)
        readings = self.large.on_both(
            lambda: self.source.read(alike), lambda: self.destination.read(alike)
        )
        for path, one, other in zip(alike, *readings):
            if not (one and other and self._agree(one, other)) or path in self.source.tree.unlisted:
                continue
            if not is_large(ours[path]):
                self._settle(path, state_of(one, b""))
                continue
            content = self._equal_content.get(path)
            if content is None:
                content = self.large.compare(path, self.hash_large_files)
            if content is not None:
                self._settle(path, None if content == NOT_HASHED else state_of(one, content))

    def _agree(self, one: Reading, other: Reading) -> bool:
        unit = _SECOND if self._settings.whole_seconds else 1
        return one[1] == other[1] and one[0] // unit == other[0] // unit

    def _settle(self, path: bytes, state: Optional[bytes]) -> None:
        self.pending.discard(path)
        if self.states is not None and state:
            self.states[path] = state
        elif self.states is not None:
            self.states.pop(path, None)

    def _add_hard_links(self) -> None:
        """A folder's rename moves one name of a file without touching its ctime."""
        self.pending |= self.source.hard_links(self.pending).keys()
        self.pending |= self.destination.hard_links(self.pending).keys()

    def _repairable(self) -> Set[bytes]:
        """A sync-back never writes in place: the old folder is the last known good copy."""
        if self._settings.keep:
            return set()
        large = [p for p, stamp in self.source.stamps(self.pending).items() if is_large(stamp)]
        ours, theirs = self.source.hard_links(large), self.destination.hard_links(large)
        writable = self.destination.writable_among(large)
        return {
            path
            for path, stamp in self.destination.stamps(writable).items()
            if is_large(stamp)
            and ours.get(path) == theirs.get(path)
            # With a name outside the volume, a repair would change someone else's file too.
            and entries.unpack(stamp).links == len(theirs.get(path, [path]))
        }

    def _copy(self, wrong: Set[bytes], linked: Dict[bytes, List[bytes]], live: bool) -> Set[bytes]:
        """Returns the large files that it left for a clone."""
        wanted, present = self.source.stamps(wrong), self.destination.stamps(wrong)
        folders = {path for path, stamp in wanted.items() if is_folder(stamp)}
        staying = {path for path in folders & present.keys() if is_folder(present[path])}
        keep = self._settings.keep and f"{self._settings.keep}/{_name_for_now()}"
        self.destination.open_up(with_parents(wrong))
        doomed = present.keys() - staying
        # What this sync-back wrote itself is not worth the room.
        own = {path for path in doomed if self._written.get(path) == present[path]}
        self.destination.remove(own)
        self.destination.remove(doomed - own, keep)
        # Afterwards every parent is a real folder, so no write can follow a link.
        self.destination.make_folders(folders - staying)
        large = (path for path, stamp in wanted.items() if is_large(stamp) and path not in linked)
        clones = set(filter(self.large.start_clone, large))
        holey = self._copier.copy(list(wanted.keys() - folders - clones), linked, live)
        self.pending |= self.look_at_destination(wrong)
        say_paths("filled", self.destination.dense_among(holey) if holey else [])
        return clones

    def _repair(self, paths: Set[bytes]) -> Set[bytes]:
        """Returns those that it had to change."""
        start, changed = time.monotonic(), set()
        self.large.writing_seconds = 0.0
        links, ordered = self.source.hard_links(paths), sorted(paths)
        before = zip(self.source.read(ordered), self.destination.read(ordered))
        for path, (one, other) in zip(ordered, before):
            names, written = links.get(path, [path]), self.large.written
            if path == names[0]:
                content = self.large.repair(path, self.hash_large_files)
                self._equal_content.update((n, content) for n in names if content is not None)
            if self.large.written > written or not (one and other and self._agree(one, other)):
                changed.add(path)
        # The last pass reads as much as this one, but has no backlog to write.
        self.large_file_seconds = time.monotonic() - start - self.large.writing_seconds
        return changed

    def _attributes_of(self, folders: Iterable[bytes]) -> Dict[bytes, Attributes]:
        found = {}
        for path in folders:
            try:
                with self.source.opened(path, os.O_RDONLY | os.O_DIRECTORY) as opened:
                    found[path] = entries.attributes_of(opened, os.fstat(opened))
            except OSError as error:
                if error.errno not in VANISHED:
                    raise
        return found


def _look_alike(one: Optional[bytes], other: Optional[bytes]) -> bool:
    if not (one and other) or kind_of(one) != kind_of(other):
        return False
    return is_folder(one) or entries.unpack(one).size == entries.unpack(other).size


def _name_for_now() -> str:
    return time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime()) + os.urandom(2).hex()
