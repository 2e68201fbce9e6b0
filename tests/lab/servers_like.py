"""STAND-INS for other kinds of server, as programs that go before the real ones on its PATH."""

import mmap
from contextlib import contextmanager
from pathlib import Path

# What an nfsd with write delegations shows. tests/kernel has the real one.
FREEZING = {
    "cat": 'case $1 in /proc/net/rpc/nfsd) exec echo wdeleg_getattr 0 ;; esac; exec /bin/cat "$@"'
}
WITHOUT_PYTHON = dict.fromkeys(
    ("python", *(p.name for p in Path("/usr/bin").glob("python3*"))), "exit 127"
)
# Root loses the capability that fanotify needs, as in a container.
WITHOUT_FANOTIFY = {"python3": 'exec setpriv --bounding-set -sys_admin /usr/bin/python3 "$@"'}
# The same for leases on the files of other users.
WITHOUT_LEASES = {"python3": 'exec setpriv --bounding-set -lease /usr/bin/python3 "$@"'}


def put_programs(folder, programs):
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)


def make_servers(lab, programs):
    """Until the lab's next reset."""
    lab.mount("tmpfs", "/usr/local/bin", "-t", "tmpfs")
    put_programs(lab.path("/usr/local/bin"), programs)


@contextmanager
def frozen(path):
    """Gives a file's bytes, to be changed while its ctime and mtime stand still. A mapped page
    that is dirty stays so: on tmpfs for good, and on a disk until it is written out."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        content[:] = content[:]
        yield content
