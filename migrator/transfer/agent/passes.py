"""The passes of one copy, and the looks at its source after the last."""

import os
import re
import time
from typing import Iterable, List, Set, Tuple

from . import clients, entries
from .fingerprints import UNREAD, digest_of, fingerprint, read_states
from .mirror import Mirror
from .open_files import CLOSED, OPEN, UNKNOWN, state_of_file
from .reporting import AgentError, say, say_paths
from .settings import Settings
from .side import Side

_SILLY_RENAME = re.compile(rb"/\.nfs[0-9a-f]{8,}$")
_LONGEST_WAIT_FOR_CLIENTS = 30.0


class Passes:
    def __init__(self, source: Side, destination: Side, settings: Settings) -> None:
        self._source = source
        self._destination = destination
        self._settings = settings
        self._mirror = mirror = Mirror(source, destination, settings)
        self._sides = {"source": source, "destination": destination}
        self._watched: Set[str] = set()
        """The sides whose watcher has been listening since they were last made sure of."""
        self._recent: Set[bytes] = set()
        self._open_files = source.open_files
        self._silly: Set[bytes] = set()
        self._walk_seconds = 0.0
        self._is_first = True
        self._method, token, pending = source.load(None)
        theirs = destination.load(token)[0]
        self._method = theirs if self._method == "changes" else self._method
        mirror.pending.update(pending if self._method == "changes" else source.tree)
        if settings.may_freeze["source"] and settings.watch:
            mirror.states = {}
        self._start_watchers()

    def is_in_place(self) -> bool:
        return self._source.is_in_place() and self._destination.is_in_place()

    def live(self) -> None:
        """While the app runs: what does not stand still is left for the next pass."""
        had_watchers = self._has_watchers()
        if not self._is_first:
            self._start_watchers()
        self._find_changes(exact=self._settings.watch and self._could_vouch())
        self._mirror.hash_large_files = self._mirror.states is not None and not had_watchers
        self._sync(live=True)
        stubborn = self._stubborn()
        if stubborn:
            self._mirror.sync(live=True)
            self._destination.flush(None)
            say_paths("stubborn", stubborn & self._stubborn())
        if not had_watchers:
            token = os.urandom(8)
            self._destination.save(token, [])
            self._source.save(token, list(self._mirror.pending | self._recent))
        if self._settings.watch:
            self._source.summary(), self._destination.summary()  # Now, and not in the downtime.
            for address, name, path in self._writers():
                say("writer", b"\t".join([os.fsencode(address), os.fsencode(name), path]))
        self._forecast()

    def final(self, everything: bool = False) -> None:
        """With the app stopped: returns fingerprints only if all is equal, flushed and still."""
        mirror = self._mirror
        self._wait_for_clients()
        mirror.pending |= self._open_files.still_open(self._open_files.mapped())
        self._find_changes(exact=True, everything=everything, last=True)
        is_open = bool(self._unheard())
        if (self._settings.may_freeze["source"] or is_open) and mirror.states is None:
            mirror.states = {}
        mirror.hash_large_files = is_open or not (mirror.states is None or self._has_watchers())
        if self._recent and "source" not in self._watched:
            time.sleep(self._tick())
        self._recent.clear()
        self._sync(live=False)
        if self._look_again(self._refresh_source() | self._unheard()):
            say_paths("open", self._source.stamps(self._silly))
            if self._has_watchers():
                say("last_pass", "watched")
            content = self._conclude(seal=not self._has_watchers())
            say("copy_fingerprint", fingerprint(self._destination.summary(), content))

    def checksum(self) -> None:
        self.final(everything=True)

    def check(self) -> None:
        """Before the app starts on the copy: neither side may have changed."""
        changed = self._refresh_source()
        if self._is_blind("source"):
            if not self._look_again(changed | set(self._source.tree)):
                return
            changed = self._refresh_source()
        if self._look_again(changed | self._unheard(), walk_the_copy=True):
            self._conclude(seal=False)

    def seal(self) -> None:
        """With the app on the copy: names late writes, or gives a fingerprint that will last."""
        mirror, source = self._mirror, self._source
        known = mirror.states or {}
        unread = [] if mirror.states is None else [p for p in source.tree if p not in known]
        fresh = read_states(source, unread)
        clients.recall_delegations(source.tree, source.superblock)
        is_blind = self._is_blind("source")
        now = read_states(source, known) if is_blind else {}
        changed = self._refresh_source(self._open_files.mapped())
        # The app may have changed the copy of a file that was only closed late, or is still open.
        written = changed - source.only_closed
        changed |= self._unheard()
        if not is_blind and self._is_blind("source"):  # The watcher failed just now.
            is_blind, now = True, read_states(source, known)
        now = {path: state for path, state in now.items() if path not in changed}
        now.update(read_states(source, changed & known.keys()))
        suspects = changed | set(source.tree) if is_blind else changed
        mirror.pending = {path for path in suspects if path not in now or now[path] != known[path]}
        mirror.look_at_destination(mirror.pending)
        mirror.compare(set(mirror.pending))
        late = {path for path in mirror.pending if path in known or path in written}
        if late:
            say_paths("moving", late)
        elif mirror.pending:  # Their copies have moved on, and nothing says what they held.
            say("unsure")
        else:
            if mirror.states is not None:
                mirror.states.update((p, state) for p, state in fresh.items() if p not in suspects)
            self._conclude(seal=True)

    def _find_changes(self, exact: bool, everything: bool = False, last: bool = False) -> None:
        """Unless it must be `exact`, a ctime that may have been frozen will do."""
        mirror, start = self._mirror, time.monotonic()
        (changed, _), (theirs, _) = mirror.large.on_both(
            lambda: self._source.refresh(mirror.pending),
            lambda: self._destination.refresh(mirror.pending),
        )
        self._walk_seconds = time.monotonic() - start
        if self._settings.keep and self._source.is_empty() and not self._destination.is_empty():
            raise AgentError(
                "the source is empty and the destination is not",
                "Restore the source, or roll back with --discard-new-writes.",
            )
        blind = exact and any(map(self._is_blind, self._sides))
        if "source" not in self._watched:
            changed |= self._recent
            self._recent.clear()
            # Reading them again is in vain while a later pass can do it under a watcher.
            doubtful = self._open_files.doubtful
            if doubtful and (last or self._settings.watch or not self._source.could_watch()):
                changed |= doubtful.keys()
        changed |= mirror.pending
        fresh = self._source.tree if self._is_first else changed
        self._silly.update(p for p in fresh if b"/.nfs" in p and _SILLY_RENAME.search(p))
        if self._is_first and self._destination.is_empty():
            self._method = "first"
        elif everything:
            self._method = "request"
        elif blind and self._method == "changes":
            self._method = "freezes"
        watched = self._method == "changes" and self._has_watchers()
        say("method", "watched" if watched else self._method)
        self._method, self._is_first = "changes", False
        mirror.pending |= changed | theirs
        if blind or everything:
            mirror.pending.update(self._source.tree)
        if self._settings.watch and (exact or not any(self._settings.may_freeze.values())):
            self._watched = {name for name, side in self._sides.items() if not side.lapse()}
        # A write in the same clock tick as the one before it leaves ctime as it was.
        horizon = (time.time() - self._walk_seconds - self._tick()) * 1e9
        stamps = self._source.stamps(changed)
        self._recent.update(
            p for p, stamp in stamps.items() if entries.unpack(stamp).ctime > horizon
        )
        self._open_files.note_before_reading(changed)

    def _refresh_source(self, mapped: Iterable[bytes] = ()) -> Set[bytes]:
        return self._source.refresh(self._mirror.pending | self._open_files.still_open(mapped))[0]

    def _unheard(self) -> Set[bytes]:
        """The files that can have changed with no sign, as of the last refresh."""
        self._note_lapses()
        files = self._open_files
        return files.having(OPEN) if "source" in self._watched else set(files.doubtful)

    def _sync(self, live: bool) -> None:
        self._settings.limit_bandwidth(live)
        large = self._mirror.large
        large.written = large.clones = 0
        self._mirror.large_file_seconds = 0.0
        self._destination.flush(self._mirror.sync(live))
        if large.clones:
            say("cloned")

    def _look_again(self, changed: Set[bytes], walk_the_copy: bool = False) -> bool:
        """Whether all is still equal. Always after a comparison, never beside it."""
        mirror = self._mirror
        mirror.pending |= changed
        theirs = mirror.look_at_destination(mirror.pending, walk_the_copy)
        mirror.pending |= theirs
        mirror.compare(set(mirror.pending))
        say_paths("moving", mirror.pending & changed)
        say_paths("edited", mirror.pending & theirs)
        say_paths("differs", mirror.pending - changed - theirs)
        return not mirror.pending

    def _conclude(self, seal: bool) -> str:
        states, tree = self._mirror.states, self._source.tree
        if states is not None and seal:
            states.update(read_states(self._source, [path for path in tree if path not in states]))
        content = digest_of(states) if states is not None and seal else ""
        unread = UNREAD if self._unheard() else ""
        say("fingerprint", fingerprint(self._source.summary(), content or unread))
        return content

    def _stubborn(self) -> Set[bytes]:
        """Files that differ after their copy, though they stood still."""
        in_use = self._recent | self._open_files.doubtful.keys()
        stamps = self._source.stamps(self._mirror.pending - in_use)
        files = [path for path, stamp in stamps.items() if not entries.is_folder(stamp)]
        still = {path for path, reading in zip(files, self._source.read(files)) if reading}
        links = self._source.hard_links(still)
        # A frozen ctime hides that a file is in use.
        return set() if self._settings.may_freeze["source"] else still - links.keys()

    def _start_watchers(self) -> None:
        for name, side in self._sides.items() if self._settings.watch else ():
            if side.watch():
                self._watched.discard(name)

    def _has_watchers(self) -> bool:
        self._note_lapses()
        return len(self._watched) == len(self._sides)

    def _could_vouch(self) -> bool:
        """Reading everything early is in vain if no watcher can tell what changes afterwards."""
        freezing = (name for name in self._sides if self._settings.may_freeze[name])
        return not any(self._sides[name].lapse() for name in freezing)

    def _is_blind(self, name: str) -> bool:
        """Whether that side can have changed with no sign but in its content."""
        self._note_lapses()
        return self._settings.may_freeze[name] and name not in self._watched

    def _note_lapses(self) -> None:
        for name, side in self._sides.items() if self._settings.watch else ():
            lapse = side.lapse()
            if lapse:
                self._watched.discard(name)
                say("lapse", lapse)

    def _tick(self) -> float:
        return 2.0 if self._settings.whole_seconds else 0.02

    def _writers(self) -> List[Tuple[str, str, bytes]]:
        tree = self._source.tree
        clients.recall_delegations(tree, self._source.superblock)
        return [
            (writer.address, writer.name, path)
            for writer in self._writers_on_the_disk()
            # Two btrfs subvolumes use the same numbers, and nfsd does not say which it means.
            for path in sorted(
                p for p in tree.paths_of(writer.inode) if state_of_file(tree, p) != CLOSED
            )[:1]
        ]

    def _writers_on_the_disk(self) -> List[clients.Writer]:
        return clients.writers(self._source.superblock) if self._settings.may_list_clients else []

    def _wait_for_clients(self) -> None:
        """A pod's end is not its volume's unmount: its last writes may still be on their way."""
        if not (clients.delegated(self._source.superblock) or self._writers_on_the_disk()):
            return
        self._mirror.pending |= self._source.refresh(set())[0]
        deadline = time.monotonic() + min(self._settings.patience, _LONGEST_WAIT_FOR_CLIENTS)
        for writers in iter(self._writers, []):
            if time.monotonic() > deadline:
                address, name, path = writers[0]
                raise AgentError(
                    f"the NFS client {address} ({name}) still has {os.fsdecode(path)} open for "
                    "writing",
                    "Stop what writes there, or unmount the volume on that host, then run the "
                    "command again.",
                )
            time.sleep(0.05)

    def _forecast(self) -> None:
        """What kind of last pass this copy will get, and how long the work of this one took."""
        sides = self._sides.values()
        if self._has_watchers() if self._settings.watch else all(s.could_watch() for s in sides):
            say("last_pass", "watched")
            say("last_pass_seconds", self._mirror.large_file_seconds)
        else:
            reads_all = any(self._settings.may_freeze.values()) or self._open_files.having(UNKNOWN)
            say("last_pass", "read-all" if reads_all else "walk")
            # The source is walked again after the comparison, and both before the start.
            say("last_pass_seconds", self._mirror.large_file_seconds + 2.5 * self._walk_seconds)
