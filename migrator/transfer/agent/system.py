"""What the agent needs of Linux that `os` does not offer."""

import ctypes
import io
import os
import pickle
import re
from typing import Any, BinaryIO, Callable, List, Sequence, Tuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = min(max(len(os.sched_getaffinity(0)), 2), 8) if hasattr(os, "sched_getaffinity") else 2
readers = WORKERS
"""How many processes share the work on many small files. Over NFS they mostly wait."""
# A Python that was built against old headers lacks these.
O_PATH, O_TMPFILE = 0o10000000, 0o20000000 | os.O_DIRECTORY

WORTH_FORKING = 1000
_AT_CWD, _NO_FOLLOW, _FORCE_SYNC, _BASIC_STATS = -100, 0x100, 0x2000, 0x7FF

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    """A function of the C library. One that this library lacks raises AttributeError."""
    result: int = getattr(_libc, function)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def mounts_inside(folder: bytes) -> List[bytes]:
    points = (line.split(" ")[1] for line in read_text("/proc/self/mounts").split("\n") if line)
    plain = (re.sub(r"\\([0-7]{3})", lambda code: chr(int(code.group(1), 8)), p) for p in points)
    return [point for point in map(os.fsencode, plain) if point.startswith(folder + b"/")]


def file_system_of(opened: int) -> Tuple[int, str]:
    """Its type, after the device by which nfsd names it. On btrfs, stat has another."""
    mount = re.findall(r"^mnt_id:\s*(\d+)", read_text(f"/proc/self/fdinfo/{opened}"), re.MULTILINE)
    for fields in map(str.split, read_text("/proc/self/mountinfo").split("\n")):
        if mount and fields[:1] == mount:
            return os.makedev(*map(int, fields[2].split(":"))), fields[fields.index("-") + 1]
    return os.fstat(opened).st_dev, ""


def stat_afresh(path: bytes) -> None:
    """Has an NFS client ask its server, from Linux 4.16 on."""
    room = ctypes.create_string_buffer(256)
    call("statx", _AT_CWD, path, _NO_FOLLOW | _FORCE_SYNC, _BASIC_STATS, room)


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError("only plain values are expected")


def dump(value: object, file: BinaryIO) -> None:
    """In a form that any version of Python reads."""
    pickler = pickle.Pickler(file, 4)
    pickler.fast = True  # No memo, which would take as much memory as a listing does.
    pickler.dump(value)
    file.flush()


def load(file: BinaryIO) -> Any:
    return _DataOnly(file).load()


def in_processes(
    work: Callable[[Item], Result], items: Sequence[Item], at_least: int = WORTH_FORKING
) -> List[Result]:
    """For many small system calls, which threads would only slow down. Results are plain values."""
    if len(items) < at_least:
        return [work(item) for item in items]
    size = -(-len(items) // readers)
    shares = [items[start : start + size] for start in range(0, len(items), size)]
    children = [_fork(work, share) for share in shares]
    results: List[Result] = []
    for share, (child, pipe) in zip(shares, children):
        with pipe:
            answer = pipe.read()
        failed = os.waitpid(child, 0)[1]
        # Doing a failed share again here raises what went wrong.
        results += [work(item) for item in share] if failed else load(io.BytesIO(answer))
    return results


def _fork(work: Callable[[Item], object], share: Sequence[Item]) -> Tuple[int, BinaryIO]:
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            with open(writing, "wb") as pipe:
                dump([work(item) for item in share], pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    return child, open(reading, "rb")
