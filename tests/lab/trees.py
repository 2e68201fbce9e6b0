"""Trees that are hard to copy, and a comparison that owes nothing to rsync or to the product."""

import hashlib
import os
import stat
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

MIB = 1 << 20
ODD_NAMES = (
    *("with space", "new\nline", "tab\there", "-leading-dash", "quo'te\"s", "back\\slash"),
    *("$(touch ran)", "`id`;&|", "glob*?[x]", "#hash", " padded ", "ünï-文件", "n" * 255),
    os.fsdecode(b"latin1-\xe9\xff"),
)


def make_long_listing(root):
    """Paths of over 2 MiB in all, with names that could pass for rsync's options or a host."""
    deep = Path(root, *["d" * 250] * 12)
    deep.mkdir(parents=True)
    for number in range(800):
        (deep / str(number)).write_text(str(number))
    for name in (*ODD_NAMES, "--delete", "host:path", "host::module", "...", "*"):
        Path(root, name).write_bytes(os.fsencode(name))


def make_awkward_tree(root):
    """Fills `root` with everything that a careless copy loses. Needs root, for the owners."""
    root = Path(root)
    for folder in ("deep/er/still", "empty", "names", "shared", "odd\nfolder"):
        (root / folder).mkdir(parents=True)
    for name in ("plain", "deep/er/still/leaf", "odd\nfolder/file", "owned", "setuid", "acl"):
        (root / name).write_text(f"content of {name}\n")
    for name in ODD_NAMES:
        (root / "names" / name).write_bytes(os.fsencode(name))
    (root / "zero-length").touch()
    (root / "deep/hard-link").hardlink_to(root / "plain")
    (root / "relative-link").symlink_to("deep/er")
    (root / "absolute-link").symlink_to("/etc/hostname")
    (root / "dangling-link").symlink_to("nowhere")
    os.mkfifo(root / "fifo")
    with (root / "sparse").open("wb") as sparse:
        sparse.write(b"start")
        sparse.seek(8 * MIB)
        sparse.write(b"middle")
        sparse.truncate(16 * MIB)

    for name in ("owned", "shared", "dangling-link"):
        os.lchown(root / name, 12345, 54321)
    for name, mode in (("owned", 0o600), ("setuid", 0o4755), ("shared", 0o3770)):
        (root / name).chmod(mode)
    os.setxattr(root / "plain", "user.note", b"binary \x00\xff value")
    os.setxattr(root / "deep", "user.folder", b"too")
    os.setxattr(root / "acl", "system.posix_acl_access", _acl_granting(user=4242))
    os.setxattr(root / "shared", "system.posix_acl_default", _acl_granting(user=4243))
    for name in ("plain", "empty", "relative-link"):
        os.utime(root / name, ns=(0, 1_000_000_000_123_456_789), follow_symlinks=False)


def rewrite_quietly(path, content):
    """Leaves the file's size and mtime as they were."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def sha256_by_coreutils(root):
    """The line that the manual gives for a receipt."""
    line = "find . -type f -exec sha256sum -z {} + | LC_ALL=C sort -z | sha256sum"
    return subprocess.check_output(line, shell=True, cwd=root, text=True).split()[0]


def tree_state(root, *, ignore=()):
    """Maps each relative path, "." included, to all that a faithful copy keeps of it."""
    root = Path(root)
    state, names_of_inode, pending = {}, defaultdict(list), [root]
    while pending:
        path = pending.pop()
        name, status = str(path.relative_to(root)), path.lstat()
        if name in ignore:
            continue
        state[name] = _entry_state(path, status)
        if stat.S_ISDIR(status.st_mode):
            pending += path.iterdir()
        else:
            names_of_inode[status.st_dev, status.st_ino].append(name)
    for names in names_of_inode.values():
        for name in names:
            state[name]["hard_links"] = sorted(set(names) - {name})
    return state


def xattrs_of(path):
    """ACLs are among them. Python reads none on macOS."""
    names = os.listxattr(path, follow_symlinks=False) if hasattr(os, "listxattr") else ()
    return {name: os.getxattr(path, name, follow_symlinks=False) for name in names}


def _entry_state(path, status):
    state = {
        "mode": stat.filemode(status.st_mode),
        "owner": (status.st_uid, status.st_gid),
        "mtime_ns": status.st_mtime_ns,
        "xattrs": xattrs_of(path),
    }
    if stat.S_ISLNK(status.st_mode):
        state["target"] = os.readlink(path)  # noqa: PTH115 (Path would tidy the text)
    elif stat.S_ISREG(status.st_mode):
        with path.open("rb") as file:
            state["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
        # File systems and copiers round holes differently, so only a large one counts.
        state["sparse"] = status.st_size - status.st_blocks * 512 >= MIB
    elif not stat.S_ISDIR(status.st_mode):
        state["device"] = status.st_rdev
    return state


def _acl_granting(user):
    """The kernel's encoding of u::rw-,u:USER:r--,g::r--,m::r--,o::---."""
    nobody = 0xFFFFFFFF
    entries = [(1, 6, nobody), (2, 4, user), (4, 4, nobody), (16, 4, nobody), (32, 0, nobody)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
