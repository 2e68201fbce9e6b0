"""One entry of a folder: the stamp that shows whether it changed, and its attributes."""

import errno
import os
import stat
import struct
from typing import List, NamedTuple, Optional, Tuple, Union

LARGE = 1 << 20
"""From this size on, a file is compared and repaired block by block."""

GONE = (errno.ENOENT, errno.ESTALE)
VANISHED = (*GONE, errno.ENOTDIR, errno.ELOOP, errno.ENXIO, errno.ENODATA, errno.EINVAL)
"""What reading an entry can meet when it is removed or replaced at that moment."""

NFS4_ACL = b"system.nfs4_acl"

_KIND = 0o170000
_STAMP = struct.Struct("=QqqHIQ")
_ACLS = ("system.posix_acl_access", "system.posix_acl_default")

Target = Union[int, bytes]
Xattrs = List[Tuple[bytes, bytes]]
Attributes = Tuple[int, int, int, int, Xattrs]
"""Mode, owner, group, mtime and xattrs: plain values, since they may go to another server."""


class Stamp(NamedTuple):
    """Listings hold it packed, at a quarter of the memory."""

    inode: int
    ctime: int
    size: int
    mode: int
    links: int
    device: int


def stamp_of(s: os.stat_result) -> bytes:
    return _STAMP.pack(s.st_ino, s.st_ctime_ns, s.st_size, s.st_mode, s.st_nlink, s.st_dev)


def unpack(stamp: bytes) -> Stamp:
    return Stamp._make(_STAMP.unpack(stamp))


def without_device(stamp: bytes) -> bytes:
    """A reboot may renumber it."""
    return stamp[:-8]


def start_of_stamp(inode: int) -> bytes:
    return struct.pack("=Q", inode)


def inode_in(stamp: bytes) -> int:
    inode: int = _STAMP.unpack(stamp)[0]
    return inode


def ctime_in(stamp: bytes) -> int:
    ctime: int = _STAMP.unpack(stamp)[1]
    return ctime


def size_in(stamp: bytes) -> int:
    size: int = _STAMP.unpack(stamp)[2]
    return size


def kind_of(stamp: bytes) -> int:
    mode: int = _STAMP.unpack(stamp)[3]
    return mode & _KIND


def is_folder(stamp: bytes) -> bool:
    return kind_of(stamp) == stat.S_IFDIR


def is_symlink(stamp: bytes) -> bool:
    return kind_of(stamp) == stat.S_IFLNK


def is_linked(stamp: bytes) -> bool:
    _, _, _, mode, links, _ = _STAMP.unpack(stamp)
    return bool(links > 1 and mode & _KIND != stat.S_IFDIR)


def is_large(stamp: bytes) -> bool:
    _, _, size, mode, _, _ = _STAMP.unpack(stamp)
    return bool(size >= LARGE and mode & _KIND == stat.S_IFREG)


def is_same_file(status: os.stat_result, stamp: bytes) -> bool:
    inode, _, _, mode, _, device = _STAMP.unpack(stamp)
    return (status.st_ino, status.st_dev, status.st_mode & _KIND) == (inode, device, mode & _KIND)


def status_of(path: bytes) -> Optional[os.stat_result]:
    try:
        return os.lstat(path)
    except OSError:
        return None


def is_sparse(status: os.stat_result) -> bool:
    return status.st_blocks * 512 < status.st_size


def open_file(path: bytes, flags: int = os.O_RDONLY) -> int:
    """Waits for an NFS client to return its delegation, but never for a pipe's other end."""
    try:
        return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    except BlockingIOError:
        return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def attributes_of(target: Target, status: os.stat_result) -> Attributes:
    return status.st_mode, status.st_uid, status.st_gid, status.st_mtime_ns, _xattrs_of(target)


def set_attributes(opened: int, attributes: Attributes) -> None:
    """In this order: a change of owner clears setuid bits and capabilities."""
    mode, owner, group, mtime, xattrs = attributes
    status = os.fstat(opened)
    if (status.st_uid, status.st_gid) != (owner, group):
        os.fchown(opened, owner, group)
    wanted, present = dict(xattrs), dict(_xattrs_of(opened))
    acl = wanted.pop(NFS4_ACL, None)
    for name in present.keys() - wanted.keys():
        os.removexattr(opened, name)
    for name, value in wanted.items() - present.items():
        os.setxattr(opened, name, value)
    os.fchmod(opened, stat.S_IMODE(mode))
    if acl and acl != nfs4_acl_of(opened):  # After the mode, which rewrites it.
        os.setxattr(opened, NFS4_ACL, acl)
    os.utime(opened, ns=(status.st_atime_ns, mtime))


def nfs4_acl_of(target: Target) -> bytes:
    try:
        return os.getxattr(target, NFS4_ACL, follow_symlinks=isinstance(target, int))
    except OSError as error:
        if error.errno in (errno.EOPNOTSUPP, errno.ENODATA):
            return b""
        raise


def _xattrs_of(target: Target) -> Xattrs:
    """Those that rsync's --xattrs and --acls copy. A label is its server's own business."""
    follow = isinstance(target, int)
    try:
        names = os.listxattr(target, follow_symlinks=follow)
    except OSError as error:
        if error.errno == errno.EOPNOTSUPP:
            return []
        raise
    if not names:
        return []
    return sorted(
        (os.fsencode(name), os.getxattr(target, name, follow_symlinks=follow))
        for name in names
        if name in _ACLS
        or name.startswith("user.")
        or (os.geteuid() == 0 and not name.startswith(("system.", "security.selinux")))
    )
