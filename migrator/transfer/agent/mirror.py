"""Makes the destination equal the source, and keeps track of what is not known to be equal."""

import os
import stat
import time
from typing import Dict, Iterable, List, Optional, Set

from . import entries
from .copier import Copier
from .entries import VANISHED, Attributes, is_folder, is_large, kind_of
from .large_files import NOT_HASHED, LargeFiles
from .reporting import say, say_paths
from .settings import Settings
from .shelf import Paths, Shelf
from .side import FEW_TO_FLUSH, Reading, Side
from .states import States
from .tree import ROOT, with_parents

_SECOND = 10**9


class Mirror:
    """Every path that is not `pending` was equal on both sides, at the stamps in their listings."""

    def __init__(self, source: Side, destination: Side, settings: Settings) -> None:
        self.source = source
        self.destination = destination
        self.pending = Paths()
        self.states: Optional[States] = None
        """Where ctime tells nothing: what each entry of the source held when it was equal."""
        self.hash_large_files = False
        self.large = LargeFiles(source, destination, settings)
        self.large_file_seconds = 0.0
        self.reading_seconds = 0.0
        """What it took to compare both sides in full, when that was last done."""
        self._settings = settings
        self._copier = Copier(source, destination, settings)
        self._equal_content: Dict[bytes, bytes] = {}
        self._written = Shelf()
        self._keep = ""
        self._comparing_seconds = 0.0

    def sync(self, live: bool) -> Optional[Set[bytes]]:
        """Puts right what is pending, and compares it. Returns all that it looked at, if few."""
        self._keep = self._settings.keep and f"{self._settings.keep}/{_name_for_now()}"
        self._comparing_seconds = self.large_file_seconds = 0.0
        is_whole = len(self.pending) >= 0.9 * len(self.source.tree.stamps)
        looked_at: Optional[Set[bytes]] = set()
        for some in Paths.of(self.pending).slices():
            paths = self._sync({path for path in some if path in self.pending}, live)
            looked_at = None if looked_at is None else looked_at | paths
            if looked_at and len(looked_at) > FEW_TO_FLUSH:
                looked_at = None
        if is_whole:
            self.reading_seconds = self._comparing_seconds + self.large_file_seconds
        return looked_at

    def _sync(self, paths: Set[bytes], live: bool) -> Set[bytes]:
        """The folders above these paths have had their turn."""
        paths = self._with_hard_links(paths)
        repairable = self._repairable(paths)
        self.compare(paths - repairable)
        unequal = {path for path in paths if path in self.pending}
        if not unequal:
            return paths
        linked = self.source.hard_links(unequal)
        wrong = (unequal | linked.keys()) - repairable
        self.pending.update(wrong)
        say("phase", "copying")
        repairable |= self._copy(wrong, linked, live)
        touched = Paths.of(self.look_at_destination(wrong), wrong, repairable)
        repaired = self._repair(repairable)
        if "held-times" in self._settings.lacks:
            self.destination.set_times_again(self._times_of(wrong | repairable))
        folders = {p for p in with_parents(wrong | repairable) if p in self.source.tree.folders}
        self.destination.finish_folders(self._attributes_of(folders))
        say("changed", len((wrong | repaired) - {ROOT}))
        say("phase", "comparing")
        if len(wrong) > FEW_TO_FLUSH:
            self.destination.begin_flush()
        restamped = wrong if "held-times" in self._settings.lacks else set()
        touched.update(folders, self.look_at_destination(folders | repairable | restamped))
        self.pending.update(touched)
        if self._settings.keep:
            for path, stamp in self.destination.stamps(wrong).items():
                if not is_folder(stamp):
                    self._written.put(path, stamp)
        self.compare(touched)
        self._equal_content.clear()
        return paths | wrong | folders

    def look_at_destination(self, paths: Iterable[bytes], walk: bool = False) -> Paths:
        """With no watcher there, it looks at other paths only if it may `walk`."""
        changed, heard = self.destination.refresh(paths, walk)
        for path in heard if self._equal_content else ():
            self._equal_content.pop(path, None)
        return changed

    def compare(self, paths: Iterable[bytes]) -> None:
        """Takes those that are equal out of `pending`."""
        start = time.monotonic()
        for some in Paths.of(paths).slices() if isinstance(paths, Paths) else [sorted(paths)]:
            self._compare(some)
        self._comparing_seconds += time.monotonic() - start

    def _compare(self, paths: List[bytes]) -> None:
        ours, theirs = self.source.stamps(paths), self.destination.stamps(paths)
        alike = []
        for path in paths:
            if path not in ours and path not in theirs:
                self._settle(path)
            elif _look_alike(ours.get(path), theirs.get(path)):
                alike.append(path)
        our_links = self.source.hard_links([p for p in alike if entries.is_linked(ours[p])])
        their_links = self.destination.hard_links(
            [p for p in alike if entries.is_linked(theirs[p])]
        )
        if our_links or their_links:
            alike = [path for path in alike if our_links.get(path) == their_links.get(path)]
        readings = self.large.on_both(
            lambda: self.source.read(alike), lambda: self.destination.read(alike)
        )
        for path, one, other in zip(alike, *readings):
            stamp = ours[path]
            if not (one and other and self._agree(one, other, stamp)):
                continue
            if path in self.source.tree.unlisted:
                continue
            content = self._content_of_large(path) if is_large(stamp) else b""
            if content is None:
                continue
            if self.states is None or (is_large(stamp) and content == NOT_HASHED):
                self._settle(path)
            else:
                self.pending.discard(path)
                self.states.note(path, one, content)

    def _content_of_large(self, path: bytes) -> Optional[bytes]:
        content = self._equal_content.get(path)
        return self.large.compare(path, self.hash_large_files) if content is None else content

    def _agree(self, one: Reading, other: Reading, stamp: bytes) -> bool:
        if one[0] == other[0] or one[1:] != other[1:]:
            return one == other
        if "link-times" in self._settings.lacks and entries.is_symlink(stamp):
            return True
        if "fine-times" in self._settings.lacks:
            return abs(one[0] - other[0]) <= 2 * _SECOND
        return self._settings.whole_seconds and one[0] // _SECOND == other[0] // _SECOND

    def _settle(self, path: bytes) -> None:
        """With nothing known of what it holds."""
        self.pending.discard(path)
        if self.states is not None:
            self.states.put(path, None)

    def _with_hard_links(self, paths: Set[bytes]) -> Set[bytes]:
        """A folder's rename moves one name of a file without touching its ctime."""
        ours = self.source.hard_links(paths).keys() - paths
        theirs = self.destination.hard_links(paths | ours).keys() - paths
        others = with_parents(ours | theirs)
        self.pending.update(others)
        return paths | others

    def _repairable(self, paths: Set[bytes]) -> Set[bytes]:
        """A sync-back never writes in place: the old folder is the last known good copy."""
        if self._settings.keep:
            return set()
        large = [path for path, stamp in self.source.stamps(paths).items() if is_large(stamp)]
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
        self.destination.open_up(with_parents(wrong))
        doomed = present.keys() - staying
        # What this sync-back wrote itself is not worth the room.
        own = {path for path in doomed if self._written.get(path) == present[path]}
        self.destination.remove(own)
        self.destination.remove(doomed - own, self._keep)
        # Afterwards every parent is a real folder, so no write can follow a link.
        self.destination.make_folders(folders - staying)
        large = (path for path, stamp in wanted.items() if is_large(stamp) and path not in linked)
        clones = set(filter(self.large.start_clone, large))
        holey = self._copier.copy(list(wanted.keys() - folders - clones), linked, live)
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
            stamp = self.source.tree.stamp(path) or b""
            if self.large.written > written or not (
                one and other and self._agree(one, other, stamp)
            ):
                changed.add(path)
        # The last pass reads as much as this one, but has no backlog to write.
        self.large_file_seconds += time.monotonic() - start - self.large.writing_seconds
        return changed

    def _attributes_of(self, folders: Iterable[bytes]) -> Dict[bytes, Attributes]:
        found = {}
        for path in folders:
            try:
                with self.source.opened(path, os.O_RDONLY | os.O_DIRECTORY) as opened:
                    found[path] = self.source.attributes_of(opened, os.fstat(opened))
            except OSError as error:
                if error.errno not in VANISHED:
                    raise
        return found

    def _times_of(self, paths: Iterable[bytes]) -> Dict[bytes, int]:
        stamps = self.source.stamps(paths).items()
        files = [path for path, stamp in stamps if kind_of(stamp) == stat.S_IFREG]
        found = ((path, entries.status_of(self.source.tree.full(path))) for path in files)
        return {path: status.st_mtime_ns for path, status in found if status}


def _look_alike(one: Optional[bytes], other: Optional[bytes]) -> bool:
    if not (one and other) or kind_of(one) != kind_of(other):
        return False
    return entries.size_in(one) == entries.size_in(other) or is_folder(one)


def _name_for_now() -> str:
    return time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime()) + os.urandom(2).hex()
