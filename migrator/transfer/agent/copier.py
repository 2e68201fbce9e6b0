"""Copies a list of entries, shared among several processes."""

import os
import re
import stat
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import BinaryIO, Container, Iterator, List, Set, Tuple, cast

from . import entries, own_copy, system
from .reporting import say
from .settings import Settings
from .side import Side

# Making a file costs about as much as writing this many bytes.
_FILE_COST = 1 << 15
_WORTH_SHARING = 1 << 24
_PAGE = 4096
_MOST_WORKERS = 4
_VANISHED_FILES = 24
_PARTIAL = 23
# Each file is new there, so a temporary name protects nothing. --sparse writes 1 KiB at a time.
_PLAIN = [b"--inplace", b"--no-sparse", b"--no-hard-links"]
_AS_FROM_A_LIST = [b"--relative", b"--no-recursive", b"--dirs"]
_ARGUMENT_BYTES = min(os.sysconf("SC_ARG_MAX") // 4, 1 << 19)
_POINTER_AND_NUL = 9


class ReportedError(Exception):
    """A failure of which the caller has been told."""


class Copier:
    def __init__(self, source: Side, destination: Side, settings: Settings) -> None:
        self._source = source
        self._destination = destination
        self._settings = settings
        self._runs = count()

    def copy(self, paths: List[bytes], linked: Container[bytes], live: bool) -> Set[bytes]:
        """None of them is a folder, or is at the destination. Returns those with large holes."""
        weights, careful, holey = [], [], set()
        for path, stamp in sorted(self._source.stamps(paths).items()):
            listed = entries.unpack(stamp)
            holes = self._hole_bytes(path) if listed.size > _PAGE else 0
            if holes >= entries.LARGE:
                holey.add(path)
            if holes or path in linked or not stat.S_ISREG(listed.mode):
                careful.append(path)
            else:
                weights.append((path, listed.size + _FILE_COST))
        workers = 1 if self._settings.bytes_per_second else min(system.WORKERS, _MOST_WORKERS)
        if sum(weight for _, weight in weights) < _WORTH_SHARING:
            careful, weights = paths, []
        shares = _shares(weights, workers)
        if weights and self._settings.target and not self._settings.bytes_per_second:
            shares = self._copy_without_rsync(shares)
        with ThreadPoolExecutor(workers) as threads:
            jobs = [threads.submit(self._copy_together, careful, live)]
            jobs += [threads.submit(self._copy_plain, share, live) for share in shares]
        for job in jobs:
            job.result()
        return holey

    def _copy_without_rsync(self, shares: List[List[bytes]]) -> List[List[bytes]]:
        """Returns what is left of each share."""

        def copy(named: Tuple[str, List[bytes]]) -> List[bytes]:
            return own_copy.copy_files(*named, self._source, self._destination)

        return system.in_processes(copy, [(f"own{next(self._runs)}", s) for s in shares], 2)

    def _copy_together(self, paths: List[bytes], live: bool) -> None:
        """One rsync must see all the names of a hard link."""
        if paths:
            self._run([b"--files-from=-", b"--from0", b"./"], live, b"\0".join(paths) + b"\0")

    def _copy_plain(self, paths: List[bytes], live: bool) -> None:
        """As arguments: rsync reads --files-from with two system calls for each byte."""
        for batch in _command_lines(paths):
            self._run([*_PLAIN, *_AS_FROM_A_LIST, *batch], live)

    def _hole_bytes(self, path: bytes) -> int:
        try:
            status = os.lstat(self._source.tree.full(path))
        except OSError:
            return 0
        return max(status.st_size - status.st_blocks * 512, 0)

    def _run(self, arguments: List[bytes], live: bool, listed: bytes = b"") -> None:
        run, name = self._settings.run, f"rsync{next(self._runs)}"
        command = [*self._settings.shell("exec_rsync_on"), *self._settings.rsync_options]
        command += ["--ignore-times", "--whole-file"]
        command += [f"--bwlimit={self._settings.bytes_per_second // 1024}"]
        # A read-only folder must get its mode after its files, so the agent makes the folders.
        command += ["--no-implied-dirs"]
        command += ["--ignore-missing-args"] if live else []
        with tempfile.TemporaryFile(dir=run) as names, tempfile.TemporaryFile(dir=run) as errors:
            names.write(listed)
            names.seek(0)
            rsync = subprocess.Popen(
                [*map(os.fsencode, command), *arguments],
                stdin=names,
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=[3],
            )
            self._name_sender(str(rsync.pid))
            _report_progress(name, cast(BinaryIO, rsync.stdout))
            status = rsync.wait()
            self._name_sender("")
            errors.seek(0)
            lines = os.fsdecode(errors.read()).split("\n")
        refusals = [line for line in lines if line and not line.startswith("rsync error:")]
        complaints = [line for line in refusals if not re.search(self._settings.harmless, line)]
        if status == _PARTIAL and refusals and not complaints:
            return
        others = [line for line in complaints if not re.search(self._settings.vanished, line)]
        raced = status == _VANISHED_FILES or (status == _PARTIAL and complaints and not others)
        if status and not (live and raced):
            status = 128 - status if status < 0 else status
            say("rsync", "%d %s" % (status, "\n".join((others or complaints)[:20])))
            raise ReportedError

    def _name_sender(self, pid: str) -> None:
        """The shell pauses it while another copy has the bandwidth."""
        if self._settings.bytes_per_second:
            with open(f"{self._settings.run}/sender", "w") as file:
                print(pid, file=file)


def _shares(weights: List[Tuple[bytes, int]], workers: int) -> List[List[bytes]]:
    """Small files stay with their neighbours, and each large one goes where there is least."""
    shares: List[List[bytes]] = [[] for _ in range(workers)]
    small = [path for path, weight in weights if weight < entries.LARGE]
    for index, path in enumerate(small):
        shares[index * workers // len(small)].append(path)
    loads = [0] * workers
    for weight, path in sorted(((w, p) for p, w in weights if w >= entries.LARGE), reverse=True):
        least = loads.index(min(loads))
        shares[least].append(path)
        loads[least] += weight
    return shares


def _command_lines(paths: List[bytes]) -> Iterator[List[bytes]]:
    """Each path starts with `./`, so none can pass for an option or a host."""
    batch: List[bytes] = []
    size = 0
    for path in paths:
        if size > _ARGUMENT_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(path)
        size += len(path) + _POINTER_AND_NUL
    if batch:
        yield batch


def _report_progress(name: str, output: BinaryIO) -> None:
    def report() -> None:
        lines = re.split(b"[\r\n]", tail)[1:]
        for mark in (b"xfr#", b"%"):
            for line in [line for line in lines if mark in line][-1:]:
                say("progress", name.encode() + b" " + line)

    tail, reported = b"", time.monotonic()
    with output:
        for data in iter(lambda: os.read(output.fileno(), 1 << 16), b""):
            tail = (tail + data)[-4000:]
            if time.monotonic() - reported > 1:
                reported = time.monotonic()
                report()
    report()
