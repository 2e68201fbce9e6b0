"""A STAND-IN for both movers, in plain Python on local folders.

Under the name `ssh` it has watchers, and keeps a folder of state for each copy. As `job` it has
neither, and makes no Jobs.
"""

import hashlib
import posixpath
import shutil
from contextlib import suppress
from copy import copy as shallow_copy

from migrator.model.errors import BlockedError, MigrateError
from migrator.model.locations import PvRoot
from migrator.model.servers import ServerFacts
from migrator.transfer.mover import (
    Contents,
    FolderFacts,
    NotStillError,
    OutOfReachError,
    PassForecast,
    PassResult,
    Progress,
    Recheck,
)
from migrator.transfer.script import printable
from tests.memory import files

FREE_BYTES = 1 << 40


def removed_first(entries):
    """The newer half of the files. While one is left that the other side has since changed, migrate
    refuses to go on with a removal."""
    names = sorted(
        (n for n in entries if not entries[n].is_folder), key=lambda n: entries[n].mtime_ns
    )
    return names[len(names) // 2 :]


class StandInMover:
    def __init__(self, name, path_of, state, passing=lambda _moment: None):
        """`path_of` finds a Folder on this machine. `passing` is told of each moment in a change
        at which the process could die."""
        self.name, self._path_of, self._state, self._passing = name, path_of, state, passing
        self._watched, self._left_out = {}, ()

    def leaving_out(self, paths):
        narrowed = shallow_copy(self)
        narrowed._left_out = tuple(paths)
        return narrowed

    def _scan(self, path):
        return files.scan(path, self._left_out)

    def describe(self, server):
        return f"a stand-in for {self.name} at {server}"

    def inspect(self, folders, *, measure=False):
        return {folder: self._facts(folder, measure) for folder in folders}

    def _facts(self, folder, measure):
        try:
            path = self._path_of(folder)
        except OutOfReachError as error:
            return FolderFacts(exists=None, problem=error.message)
        if not path.is_dir():
            problem = "it is not a folder" if path.exists() else None
            return FolderFacts(exists=path.exists(), problem=problem)
        inode, figures = path.stat().st_ino, {}
        if measure:
            sizes = [entry.size for entry in self._scan(path).values()]
            figures = {"bytes": sum(sizes), "files": len(sizes) - 1, "largest_file": max(sizes)}
        if folder == folder.root:
            figures["free_bytes"] = FREE_BYTES
        is_empty = all(entry.name in self._left_out for entry in path.iterdir())
        real_path = "/" if isinstance(folder, PvRoot) else folder.path
        return FolderFacts(True, real_path, is_empty, inode, identity=str(inode), **figures)

    def listing(self, folder):
        found = sorted(path for path in self._existing(folder).iterdir() if not path.is_symlink())
        return Contents.of(
            folder,
            [path.name for path in found if path.is_dir()],
            [path.name for path in found if path.is_file()],
        )

    def look_at_server(self, server):
        return ServerFacts([server], [], [], False) if self.name == "ssh" else None

    def clients_using(self, folder):
        return []

    def forecast(self, folders):
        kind = PassForecast("watched") if self.name == "ssh" else PassForecast("read-all", "job")
        return dict.fromkeys(folders, kind)

    def preflight(self, intents):
        return []

    def expect_looks(self, folders):
        pass

    def expect_copy(self, copy, cancel):
        pass

    def make_room(self):
        pass

    def give_way(self, copy, cancel):
        pass

    def sync(self, copy, *, final, on_progress, cancel):
        source, destination = self._existing(copy.source), self._existing(copy.destination)
        inode, before = source.stat().st_ino, self._scan(source)
        may_empty = inode == copy.source_inode and not copy.keep_in
        if len(before) == 1 and not may_empty and any(destination.iterdir()):
            raise MigrateError(f"Copying {copy.source} failed: the source is empty.")
        if self.name == "ssh":
            (self._state / copy.key).mkdir(parents=True, exist_ok=True)
        keep_in = self._room_to_keep(destination, copy.keep_in) if copy.keep_in else None
        moved = files.mirror(
            source, destination, keep_in, lambda: self._passing("half a pass"), self._left_out
        )
        size = sum(entry.size for entry in moved.values() if entry)
        on_progress(Progress(size, len(moved)))
        self._passing("last pass" if final else "live pass")
        prints = (None, None)
        if final:
            if moving := files.differing(before, self._scan(source)):
                cause = f"the source changed during the final pass ({', '.join(moving)})"
                raise NotStillError(f"Copying {copy.source} failed: {cause}.")
            prints = self._fingerprint(source), self._fingerprint(destination)
            if copy.watch and self.name == "ssh":
                self._watched[copy.key] = before, prints[0]
        kind = self.forecast([copy.source])[copy.source].kind
        return PassResult(len(moved), size, "stand-in", *prints, inode, last_pass=kind)

    def _room_to_keep(self, destination, name):
        kept = destination.with_name(name)
        kept.mkdir(mode=0o700, exist_ok=True)
        return kept / str(len(list(kept.iterdir())))

    def differences(self, one, other, cancel, lacks=()):
        sides = (self._scan(self._existing(folder)) for folder in (one, other))
        return [printable(name) for name in files.differing(*sides)[:5]]

    def tally(self, first, second, *, since, quick, on_progress, cancel, lacks=()):
        return files.tally(self._existing(first), self._existing(second), quick, self._left_out)

    def seek(self, folder, identities):
        root = self._existing(folder)
        inside = (root / name for name, entry in self._scan(root).items() if entry.is_folder)
        return {str(path.stat().st_ino) for path in inside} & set(identities)

    def fingerprint(self, folder, cancel, *, quick=False):
        return self._fingerprint(self._existing(folder))

    def _fingerprint(self, path):
        """Content stands in for ctime, which would not outlast a restored snapshot."""
        entries = self._scan(path)
        digest = hashlib.sha256(ascii(entries).encode()).hexdigest()
        newest = max((path / name).lstat().st_ctime_ns for name in entries)
        return f"{'2' if self.name == 'ssh' else 'job2'}:{digest}:{newest}"

    def recheck(self, folder, fingerprint, cancel, *, quick=False):
        path, (_, digest, newest) = self._existing(folder), fingerprint.split(":")
        if self._fingerprint(path).split(":")[1] == digest:
            return Recheck(changed=False, fingerprint=fingerprint)
        newer = [n for n in self._scan(path) if (path / n).lstat().st_ctime_ns > int(newest)]
        parents = set(map(posixpath.dirname, newer))
        return Recheck(changed=True, paths=[printable(n) for n in newer if n not in parents][:5])

    def ask_watcher(self, copy, moment, cancel):
        if copy.key not in self._watched:
            return None
        entries, fingerprint = self._watched[copy.key]
        late = files.differing(entries, self._scan(self._path_of(copy.source)))
        if moment == "after-start":
            return Recheck(bool(late), late, None if late else fingerprint)
        edited = files.differing(entries, self._scan(self._path_of(copy.destination)))
        return Recheck(bool(late), late, edited=edited)

    def release(self, copy):
        self._watched.pop(copy.key, None)

    def forget(self, copy):
        self.release(copy)
        if (self._state / copy.key).exists():
            (self._state / copy.key).rmdir()
            self._passing("forget")

    def make_folder(self, folder):
        path = self._path_of(folder)
        if isinstance(folder, PvRoot):
            with suppress(OSError):
                (path / "lost+found").rmdir()
        elif not path.exists():
            path.mkdir(parents=True)
            path.chmod(0o777)
        self._passing("make folder")

    def remove_folder(self, folder):
        if folder.relative == "." or folder.relative.startswith(".."):
            raise BlockedError(f"Refusing to remove {folder}: it is not inside its export.")
        if not (path := self._path_of(folder)).exists():
            return
        for name in removed_first(self._scan(path)):
            (path / name).unlink()
        self._passing("half a removal")
        shutil.rmtree(path)
        self._passing("removal")

    def close(self):
        self._watched.clear()

    def _existing(self, folder):
        if not (path := self._path_of(folder)).is_dir():
            raise MigrateError(f"{folder} does not exist.", "Look at it on the server.")
        return path
