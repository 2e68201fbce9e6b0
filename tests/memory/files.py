"""Reads, copies and compares trees, for the stand-in mover."""

import hashlib
import os
import posixpath
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from migrator.transfer.mover import Entries, Tally
from migrator.transfer.script import printable
from tests.lab.trees import xattrs_of

_BLOCK = 1 << 16


class Entry(NamedTuple):
    """All that a copy keeps."""

    mode: int
    owner: tuple
    mtime_ns: int
    size: int
    content: str
    xattrs: dict
    first_name: str
    """Among its hard links."""

    @property
    def is_folder(self):
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self):
        return stat.S_ISREG(self.mode)


def scan(root, left_out=()):
    """By a path such as `./a/b`, parents first. What vanishes meanwhile is left out."""
    entries, names, pending = {}, {}, ["."]
    while pending:
        if (name := pending.pop())[2:] in left_out:
            continue
        with suppress(FileNotFoundError):
            status = os.lstat(path := f"{root}/{name}")
            mode, content, size = status.st_mode, "", status.st_size
            if stat.S_ISDIR(mode):
                size, children = 0, os.listdir(path)  # noqa: PTH208
                pending += sorted((f"{name}/{child}" for child in children), reverse=True)
            elif stat.S_ISREG(mode):
                content = hashlib.sha256(Path(path).read_bytes()).hexdigest()
            elif stat.S_ISLNK(mode):
                content = os.readlink(path)  # noqa: PTH115 (Path would tidy the text)
            is_linked = status.st_nlink > 1 and not stat.S_ISDIR(mode)
            first = names.setdefault(status.st_ino, name) if is_linked else name
            owner = (status.st_uid, status.st_gid)
            entries[name] = Entry(
                mode, owner, status.st_mtime_ns, size, content, xattrs_of(path), first
            )
    return entries


def differing(one, other):
    return sorted(name for name in one | other if one.get(name) != other.get(name))


def mirror(source, destination, keep_in, half_way, left_out=()):
    """Returns the entries that it copied or deleted. `keep_in` gets the files that it replaces."""
    wanted, present = scan(source, left_out), scan(destination, left_out)
    stale = set(differing(wanted, present))
    stale |= {name for name, entry in wanted.items() if entry.first_name in stale}
    for name, entry in reversed(present.items()):
        if name not in stale or (entry.is_folder and name in wanted and wanted[name].is_folder):
            continue
        if entry.is_folder:
            (destination / name).rmdir()
        elif keep_in:
            (keep_in / name).parent.mkdir(parents=True, exist_ok=True)
            (destination / name).rename(keep_in / name)
        else:
            (destination / name).unlink()
    if stale:
        half_way()
    for name, entry in wanted.items():
        if name in stale:
            with suppress(FileNotFoundError):
                _copy(source, destination, name, entry)
    for name, entry in reversed(wanted.items()):
        if name in stale or entry.is_folder:
            with suppress(FileNotFoundError):
                _set_attributes(destination / name, entry)
    return {name: wanted.get(name) for name in stale}


def _copy(source, destination, name, entry):
    target = destination / name
    if entry.first_name != name:
        target.hardlink_to(destination / entry.first_name)
    elif entry.is_folder:
        target.mkdir(exist_ok=True)
    elif stat.S_ISLNK(entry.mode):
        target.symlink_to(entry.content)
    elif stat.S_ISFIFO(entry.mode):
        os.mkfifo(target)
    else:
        with (source / name).open("rb") as reading, target.open("wb") as writing:
            while block := reading.read(_BLOCK):
                if block.strip(b"\0"):
                    writing.write(block)
                else:
                    writing.seek(len(block), os.SEEK_CUR)
            writing.truncate()


def _set_attributes(path, entry):
    os.lchown(path, *entry.owner)
    if not stat.S_ISLNK(entry.mode):
        for name in xattrs_of(path).keys() - entry.xattrs.keys():
            os.removexattr(path, name)
        for name, value in entry.xattrs.items():
            os.setxattr(path, name, value)
        path.chmod(stat.S_IMODE(entry.mode))
    os.utime(path, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)


def tally(first, second, quick, left_out=()):
    """By the rules of the product's tally.sh."""
    sides = one, other = scan(first, left_out), scan(second, left_out)
    found = {kind: [] for kind in ("equal", "changed", "added", "removed", "damaged", "newer")}
    filled = [{posixpath.dirname(name) for name in side} for side in sides]
    for name in sorted((one | other).keys() - {"."}):
        if name in one and name in other:
            kinds = [] if one[name].is_folder else _judge_pair(name, one, other, quick)
        elif name in filled[name in other] or name == "./lost+found":
            kinds = []
        else:
            kinds = ["added"] if name in other else _judge_missing(name, one, other)
        for kind in kinds:
            found[kind].append(printable(name))
    files = {name: entry for name, entry in one.items() if not entry.is_folder}
    lines = sorted(os.fsencode(f"{e.content}  {name}\0") for name, e in files.items() if e.is_file)
    return Tally(
        len(files),
        sum(entry.size for entry in files.values() if entry.is_file),
        None if quick else hashlib.sha256(b"".join(lines)).hexdigest(),
        len(found.pop("equal")),
        *(Entries(len(names), names[:5]) for names in found.values()),
    )


def _is_untouched(folder, one, other):
    return folder in one and one[folder].mtime_ns == other[folder].mtime_ns


def _judge_pair(name, one, other, quick):
    was, now = one[name], other[name]
    is_as_old = was.mtime_ns == now.mtime_ns
    has_its_content = is_as_old if quick and was.is_file else was.content == now.content
    if has_its_content and (stat.S_IFMT(was.mode), was.size) == (stat.S_IFMT(now.mode), now.size):
        return ["equal" if (was.mode, was.owner) == (now.mode, now.owner) else "changed"]
    is_replaced = was.size != now.size and not _is_untouched(posixpath.dirname(name), one, other)
    if was.is_file and now.is_file and is_as_old and not is_replaced:
        return ["damaged"]
    return ["changed", *["newer"] * (was.mtime_ns > now.mtime_ns)]


def _judge_missing(name, one, other):
    folder, base = posixpath.split(name)
    # rsync leaves .NAME.XXXXXX when it is killed while it copies NAME.
    is_half_a_copy = base[0] == "." and base[-7:-6] == "." and f"{folder}/{base[1:-7]}" in other
    while folder not in other:
        folder = posixpath.dirname(folder)
    is_newer = not one[name].is_folder and one[name].mtime_ns > other[folder].mtime_ns
    kind = "damaged" if _is_untouched(folder, one, other) else "removed"
    return [kind, *["newer"] * (is_newer and not is_half_a_copy)]
