"""The passes of one copy, and the looks at its source after the last."""

import os
import re
import time
from itertools import islice
from typing import Dict, Iterable, Set, Tuple, cast

from . import clients, entries
from .fingerprints import ON_A_SERVER, THROUGH_A_MOUNT, UNREAD, fingerprint
from .hearsay import Hearsay, OpenFilesOfAPod
from .mirror import Mirror
from .nfs4_acls import AclGuard
from .open_files import OPEN, UNKNOWN
from .reporting import AgentError, say, say_paths
from .settings import Settings
from .shelf import Paths, Shelf
from .side import Reading, Side
from .states import States
from .watching import Watching

_SILLY_RENAME = re.compile(rb"/\.nfs[0-9a-f]{8,}$")
_MOST_SUSPECTS = 1000


class Passes:
    def __init__(self, source: Side, destination: Side, settings: Settings) -> None:
        self._source = source
        self._destination = destination
        self._settings = settings
        self._mirror = Mirror(source, destination, settings)
        self._sides = {"source": source, "destination": destination}
        self._watching = Watching(self._sides, settings)
        self._open_files = OpenFilesOfAPod(source) if settings.is_in_a_pod else source.open_files
        self._acls = AclGuard(source.tree, settings)
        self._recent = Paths()
        self._silly: Set[bytes] = set()
        self._walk_seconds = 0.0
        self._is_first = True
        self._method = self._load()
        self.knows_earlier_pass = self._method == "changes"
        if settings.is_in_a_pod or (settings.may_freeze["source"] and settings.watch):
            self._keep_states()

    def is_in_place(self) -> bool:
        return self._source.is_in_place() and self._destination.is_in_place()

    def live(self) -> None:
        """While the app runs: what does not stand still is left for the next pass."""
        mirror, watching = self._mirror, self._watching
        had_watchers = bool(watching.vouched) and watching.is_complete()
        watching.start()
        self._find_changes()
        mirror.hash_large_files = self._settings.is_in_a_pod or (
            mirror.states is not None and not had_watchers
        )
        self._sync(live=True)
        stubborn = self._stubborn()
        if stubborn:
            mirror.sync(live=True)
            self._destination.flush(None)
            say_paths("stubborn", (path for path, _ in stubborn & self._stubborn()))
        if not (had_watchers or self._settings.parks):
            self.save()
        if self._settings.watch:
            self._source.summary(), self._destination.summary()  # Now, and not in the downtime.
            for address, name, path in watching.writers():
                say("writer", b"\t".join([os.fsencode(address), os.fsencode(name), path]))
        self._forecast()

    def final(self, everything: bool = False) -> None:
        """With the app stopped: returns fingerprints only if all is equal, flushed and still."""
        mirror, watching, is_in_a_pod = self._mirror, self._watching, self._settings.is_in_a_pod
        if self._is_first and not watching.vouched:
            watching.start()
        # A pod's end is not its volume's unmount: its last writes may still be on their way.
        self._source.send_cached_writes()
        if watching.may_have_writers():
            mirror.pending.update(self._source.refresh((), walk=not is_in_a_pod)[0])
            watching.wait_for_writers()
        mirror.pending.update(self._open_files.still_open(with_mapped=True))
        self._find_changes(last=True, everything=everything)
        is_open = bool(self._unheard())
        if self._settings.may_freeze["source"] or is_open:
            self._keep_states()
        # A pod may have to leave before the app's start, so it puts nothing off.
        seals = is_in_a_pod or not watching.is_complete()
        mirror.hash_large_files = is_open or (mirror.states is not None and seals)
        if self._recent and not watching.vouches_for("source"):
            time.sleep(self._tick())
        self._recent = Paths()
        self._sync(live=False)
        if self._look_again(self._refresh_source(), self._unheard()):
            say_paths("open", self._source.stamps(self._silly))
            if watching.is_complete():
                say("last_pass", "watched")
            content = self._conclude(seal=is_in_a_pod or not watching.is_complete())
            say("copy_fingerprint", fingerprint(self._tool, self._destination.summary(), content))

    def checksum(self) -> None:
        self.final(everything=True)

    def check(self) -> None:
        """Before the app starts on the copy: neither side may have changed."""
        changed = self._refresh_source(walk=not self._watching.is_blind("source"))
        if self._watching.is_blind("source"):
            unlike = self._unlike(self._source, self._source.tree.stamps)
            changed.update(unlike, self._refresh_source(also=unlike))
        if self._look_again(changed, self._unheard(), walk_the_copy=True):
            self._conclude(seal=self._settings.is_in_a_pod)

    def seal(self) -> None:
        """With the app on the copy: names late writes, or gives a fingerprint that will last."""
        mirror, source, states = self._mirror, self._source, self._mirror.states
        fresh = Shelf()
        for path, weight in states.read(source, states.unread(source)) if states else ():
            fresh.put(path, weight)
        if self._settings.is_in_a_pod:
            self._watching.writers()  # For which its lookout recalls the delegations.
        else:
            clients.recall_delegations(source)
        was_blind = self._watching.is_blind("source")
        unlike = self._unlike(source, source.tree.stamps) if was_blind else Paths()
        changed = self._refresh_source(with_mapped=True)
        # The app may have changed the copy of a file that was only closed late, or is still open.
        written = Paths.of(path for path in changed if path not in source.only_closed)
        changed.update(self._unheard())
        is_blind = self._watching.is_blind("source")
        if is_blind and not was_blind:  # The watcher failed just now.
            unlike = self._unlike(source, source.tree.stamps)
        mirror.pending = self._unlike(source, changed)
        mirror.pending.update(path for path in unlike if path not in changed)
        mirror.look_at_destination(mirror.pending)
        mirror.compare(mirror.pending)
        late = Paths.of(
            p for p in mirror.pending if p in written or (states and p in states.weights)
        )
        if late:
            say_paths("moving", late)
        elif mirror.pending:  # Their copies have moved on, and nothing says what they held.
            say("unsure")
        else:
            if states and not is_blind:
                states.update(entry for entry in fresh.items() if entry[0] not in changed)
            self._conclude(seal=True)

    def save(self) -> None:
        """For the next agent, which starts from there."""
        mirror, token = self._mirror, os.urandom(8)
        notes = {
            "pending": mirror.pending.packed(),
            "recent": self._recent.packed(),
            "doubtful": self._open_files.doubtful.packed(),
            "reading_seconds": mirror.reading_seconds,
            "silly": list(self._silly),
        }
        if mirror.states and (self._settings.parks or self._settings.is_in_a_pod):
            notes["states"] = mirror.states.weights.packed()
        if self._settings.parks:
            vouched = self._watching.vouched
            notes["cursors"] = {name: cast(Hearsay, self._sides[name]).cursor for name in vouched}
        self._destination.save(token, {})
        self._source.save(token, notes)

    def _load(self) -> str:
        """Returns `changes`, or why all must be compared."""
        mirror, settings = self._mirror, self._settings
        method, token, notes = self._source.load(None)
        theirs = self._destination.load(token)[0]
        if method != "changes" or theirs != "changes":
            mirror.pending.update(self._source.tree)
            return theirs if method == "changes" else method
        mirror.pending, self._recent = Paths(notes["pending"]), Paths(notes["recent"])
        mirror.reading_seconds, self._silly = notes["reading_seconds"], set(notes["silly"])
        self._open_files.doubtful = Shelf(notes["doubtful"])
        if "states" in notes and (settings.parks or settings.is_in_a_pod):
            mirror.states = States(not settings.is_in_a_pod, notes["states"])
        for name, cursor in notes.get("cursors", {}).items() if settings.parks else ():
            cast(Hearsay, self._sides[name]).go_on_from(cursor)
            self._watching.vouched.add(name)
        return method

    @property
    def _tool(self) -> str:
        return THROUGH_A_MOUNT if self._settings.is_in_a_pod else ON_A_SERVER

    def _keep_states(self) -> None:
        self._mirror.states = self._mirror.states or States(self._tool == ON_A_SERVER)

    def _find_changes(self, last: bool = False, everything: bool = False) -> None:
        """Before the last pass, a ctime that may have been frozen will do, unless a watcher can
        tell what changes after a full reading."""
        mirror, watching, start = self._mirror, self._watching, time.monotonic()

        def is_to_be_read(name: str) -> bool:
            return watching.is_blind(name) and (last or name in watching.listening())

        walks = {name: not is_to_be_read(name) for name in self._sides}
        (changed, _), (theirs, _) = mirror.large.on_both(
            lambda: self._source.refresh(mirror.pending, walks["source"]),
            lambda: self._destination.refresh(mirror.pending, walks["destination"]),
            at_once=not self._settings.looked_out_for,
        )
        self._walk_seconds = time.monotonic() - start
        blind = list(filter(is_to_be_read, self._sides))
        suspects = Paths.of(self._source.tree) if everything else Paths()
        for name, found in (("source", changed), ("destination", theirs)):
            if name in blind:
                unlike = Paths() if everything else self._read_all_of(name)
                # A folder whose names have changed is among them, so no walk is needed.
                found.update(self._sides[name].refresh(unlike, everything)[0])
                suspects.update(unlike)
        self._require_a_source()
        if not watching.vouches_for("source"):
            changed.update(self._recent)
            self._recent = Paths()
            # Reading them again is in vain while a later pass can do it under a watcher.
            doubtful = self._open_files.doubtful
            if doubtful and (last or self._settings.watch or not self._source.could_watch()):
                changed.update(doubtful)
        changed.update(mirror.pending)
        self._say_method(everything, bool(blind))
        if not self._is_first:
            self._acls.check(changed)
        self._is_first = False
        mirror.pending.update(changed, theirs, suspects)
        listening = watching.listening()
        watching.vouched = {name for name in listening if name in blind or not is_to_be_read(name)}
        self._note_the_recent(changed, start)
        self._open_files.note_before_reading(changed)

    def _read_all_of(self, name: str) -> Paths:
        """The paths that may have changed on a side whose ctime tells nothing."""
        settings, tree = self._settings, self._source.tree
        # Rounded times would make every entry of a copy look changed.
        if name == "source" or (settings.target and not settings.whole_seconds):
            return self._unlike(self._sides[name], tree.stamps)
        return Paths.of(tree)

    def _unlike(self, side: Side, paths: Shelf) -> Paths:
        states = self._mirror.states
        return states.unlike(side, paths) if states else Paths.of(iter(paths))

    def _require_a_source(self) -> None:
        if self._settings.keep and self._source.is_empty() and not self._destination.is_empty():
            raise AgentError(
                "the source is empty and the destination is not",
                "Restore the source, or roll back with --discard-new-writes.",
            )

    def _say_method(self, everything: bool, is_blind: bool) -> None:
        method, self._method = self._method, "changes"
        if self._is_first and self._destination.is_empty():
            method = "first"
        elif everything:
            method = "request"
        elif is_blind and method == "changes":
            method = "job" if self._settings.is_in_a_pod else "freezes"
        elif method == "changes" and self._watching.is_complete():
            method = "watched"
        say("method", method)

    def _note_the_recent(self, changed: Paths, since: float) -> None:
        """A write in the same clock tick as the one before it leaves ctime as it was."""
        horizon = (time.time() - (time.monotonic() - since) - self._tick()) * 1e9
        for path in changed:
            stamp = self._source.tree.stamp(path)
            if stamp and entries.ctime_in(stamp) > horizon:
                self._recent.add(path)
            if b"/.nfs" in path and _SILLY_RENAME.search(path):
                self._silly.add(path)

    def _refresh_source(
        self, walk: bool = True, with_mapped: bool = False, also: Iterable[bytes] = ()
    ) -> Paths:
        paths = Paths.of(self._mirror.pending, also, self._open_files.still_open(with_mapped))
        return self._source.refresh(paths, walk)[0]

    def _unheard(self) -> Paths:
        """The files that can have changed with no sign, as of the last refresh."""
        files = self._open_files
        is_heard = self._watching.vouches_for("source")
        return Paths.of(files.having(OPEN) if is_heard else files.doubtful)

    def _sync(self, live: bool) -> None:
        self._settings.limit_bandwidth(live)
        large = self._mirror.large
        large.written = large.clones = 0
        self._destination.flush(self._mirror.sync(live))
        if large.clones:
            say("cloned")

    def _look_again(self, changed: Paths, unheard: Paths, walk_the_copy: bool = False) -> bool:
        """Whether all is still equal. Always after a comparison, never beside it."""
        mirror = self._mirror
        changed.update(unheard)
        mirror.pending.update(changed)
        theirs = mirror.look_at_destination(mirror.pending, walk_the_copy)
        mirror.pending.update(theirs)
        mirror.compare(mirror.pending)
        say_paths("moving", (path for path in mirror.pending if path in changed))
        say_paths("edited", (path for path in mirror.pending if path in theirs))
        say_paths("differs", (p for p in mirror.pending if p not in changed and p not in theirs))
        return not mirror.pending

    def _conclude(self, seal: bool) -> str:
        states, content = self._mirror.states, ""
        if states and seal:
            states.update(states.read(self._source, states.unread(self._source)))
            content = states.digest()
        unread = UNREAD if self._unheard() else ""
        say("fingerprint", fingerprint(self._tool, self._source.summary(), content or unread))
        if self._watching.vouches_for("source"):
            say("source_is_heard")
        return content

    def _stubborn(self) -> Set[Tuple[bytes, Reading]]:
        """Files that differ after their copy, though they stood still."""
        doubtful, may_freeze = self._open_files.doubtful, self._settings.may_freeze["source"]
        idle = (p for p in self._mirror.pending if p not in self._recent and p not in doubtful)
        stamps: Dict[bytes, bytes] = self._source.stamps(islice(idle, _MOST_SUSPECTS))
        links = self._source.hard_links(stamps)
        files = [
            path
            for path, stamp in stamps.items()
            # Under a frozen ctime, only a small file's reading shows that it is in use.
            if not (
                entries.is_folder(stamp)
                or path in links
                or (may_freeze and entries.is_large(stamp))
            )
        ]
        return {(path, one) for path, one in zip(files, self._source.read(files)) if one}

    def _tick(self) -> float:
        return 2.0 if self._settings.whole_seconds else 0.02

    def _forecast(self) -> None:
        """What kind of last pass this copy will get, and how long that is likely to take."""
        mirror, unwatched = self._mirror, self._sides.keys() - self._watching.expected()
        read = {name for name in unwatched if self._settings.may_freeze[name]}
        if unwatched and self._open_files.having(UNKNOWN):
            read = set(self._sides)
        say("last_pass", "read-all" if read else "walk" if unwatched else "watched")
        # The source is walked again after the comparison, and both before the start. Where it is
        # read, that too is done twice.
        walks = 2.5 * self._walk_seconds if unwatched else 0
        readings = (len(read) + ("source" in read)) * mirror.reading_seconds / 2
        say("last_pass_seconds", mirror.large_file_seconds + walks + readings)
