"""Every way to change a volume. An app makes them over NFS, and the test in a local folder.

Each round has a folder of its own, and each edit a file, so that none hides another. Only the
standard library is used, since this runs in guests too.
"""

import ctypes
import mmap
import os
import random
import shutil
from contextlib import contextmanager

ROUNDS = ("staged", "cold", "stop", "migrated", "stop-back", "stop-again")
SIZE = 64 << 10
LARGE = (1 << 20) + SIZE  # a copier may treat such a file block by block
MARK = b"changed"
PUNCH_HOLE_AND_KEEP_SIZE = 3


def seed(folder):
    """What a round starts from."""
    names = [f"files/{name}" for name in ("held", "original", *_FILE_EDITS)]
    names += ["tree/folder/deep/leaf", "tree/doomed/leaf", "tree/one/leaf", "tree/other/leaf"]
    names += [f"tree/{name}" for name in ("lonely", "linked", "reused", "replaced")]
    for name in names:
        size = LARGE if name.endswith("large") else SIZE
        _create(folder / name, random.Random(f"{folder.name}/{name}").randbytes(size))
    (folder / "tree/one/twin").hardlink_to(folder / "tree/linked")


def make_round(folder, nfs_version, held):
    """`held` is a descriptor of files/held, which an app opens when it starts."""
    os.pwrite(held, MARK, 100)
    os.fsync(held)
    _rearrange(folder / "tree")
    for name, edit in _FILE_EDITS.items():
        if nfs_version == "4.2" or name not in _ONLY_IN_4_2:
            edit(folder / "files" / name)


def _create(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with _flushed(path, os.O_CREAT | os.O_EXCL) as file:
        os.write(file, content)


@contextmanager
def _flushed(path, flags=0):
    file = os.open(path, os.O_RDWR | flags, 0o644)
    try:
        yield file
        os.fsync(file)
    finally:
        os.close(file)


def overwrite(path):
    with _flushed(path) as file:
        os.pwrite(file, MARK, 0)


def _append(path):
    with _flushed(path, os.O_APPEND) as file:
        os.write(file, MARK)


def _map(path):
    with _flushed(path) as file, mmap.mmap(file, SIZE) as memory:
        memory[5000 : 5000 + len(MARK)] = MARK
        memory.flush()


def _map_without_flush(path):
    with path.open("r+b") as file, mmap.mmap(file.fileno(), SIZE) as memory:
        memory[: len(MARK)] = MARK


def _overwrite_without_flush(path):
    with path.open("r+b") as file:
        file.write(MARK)


def _truncate(path):
    with _flushed(path) as file:
        os.ftruncate(file, SIZE // 2)


def _truncate_and_regrow(path):
    with _flushed(path) as file:
        os.ftruncate(file, 100)
        os.ftruncate(file, SIZE)


def _fallocate(path, mode, offset, length):
    """Not os.posix_fallocate, which falls back on writing."""
    with _flushed(path) as file:
        libc = ctypes.CDLL(None, use_errno=True)
        if libc.fallocate(file, mode, ctypes.c_long(offset), ctypes.c_long(length)):
            raise OSError(ctypes.get_errno(), "fallocate failed", str(path))


def _copy_on_the_server(path):
    with path.with_name("original").open("rb") as original, _flushed(path) as file:
        assert os.copy_file_range(original.fileno(), file, SIZE) == SIZE


def _chmod(path):
    with _flushed(path) as file:
        os.fchmod(file, 0o600)


def _set_xattr(path):
    with _flushed(path) as file:
        os.setxattr(file, "user.note", MARK)


def _rearrange(tree):
    _create(tree / "new/deep/er/leaf", MARK)
    (tree / "folder").rename(tree / "renamed")
    overwrite(tree / "renamed/deep/leaf")
    for old, new in (("one", "aside"), ("other", "one"), ("aside", "other")):
        (tree / old).rename(tree / new)
    (tree / "new/link").hardlink_to(tree / "lonely")
    overwrite(tree / "linked")
    (tree / "symlink").symlink_to("renamed/deep")
    _create(tree / "draft", MARK.ljust(SIZE))
    (tree / "draft").replace(tree / "replaced")
    _recreate_alike(tree / "reused")
    shutil.rmtree(tree / "doomed")


def _recreate_alike(path):
    """ext4 hands out the freed inode again, so name, inode, size and mtime all stay."""
    before = path.stat()
    path.unlink()
    _create(path, MARK.ljust(SIZE))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


# The unflushed come last, to be under way still when the app exits.
_FILE_EDITS = {
    "in-place": overwrite,
    "in-place-large": overwrite,
    "append": _append,
    "mmap": _map,
    "truncate": _truncate,
    "truncate-and-regrow": _truncate_and_regrow,
    "fallocate": lambda path: _fallocate(path, 0, SIZE, SIZE),
    "hole": lambda path: _fallocate(path, PUNCH_HOLE_AND_KEEP_SIZE, 8192, 16384),
    "server-side-copy": _copy_on_the_server,
    "chmod": _chmod,
    "xattr": _set_xattr,
    "in-place-unflushed": _overwrite_without_flush,
    "mmap-unflushed": _map_without_flush,
}
_ONLY_IN_4_2 = ("fallocate", "hole", "xattr")
