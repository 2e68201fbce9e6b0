"""Brings labs up and takes them down."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.lab.control import Lab
from tests.lab.host import LAB_HOME, UNSHARE, LabError, locked
from tests.lab.images import import_archives, import_standins, named_archives
from tests.lab.install import DEFAULT_VERSION, install
from tests.lab.reset import record_baseline
from tests.lab.waiting import wait

BOOT_SCRIPT = Path(__file__).parent / "node/boot.sh"
RUN_FOLDERS = LAB_HOME / "run"


def up(name, version=DEFAULT_VERSION, *, lifeline=None):
    """Boots a lab. Given the read end of a pipe, it ends when the write end closes."""
    archives = named_archives()
    install(version)
    folder = _run_folder(name)
    with locked("up"):
        if _first_pid(folder):
            raise LabError(f"{name} is already up")
        _remove_dead_labs()
        boot = _start_boot(folder, version, lifeline)
        _await_stage(boot, folder, "pid")
    try:
        _await_stage(boot, folder, "runtime-ready")
        lab = attach(name)
        lab.servers.restore_exports()
        import_archives(lab, archives)
        import_standins(lab)
        _await_stage(boot, folder, "ready")
        record_baseline(lab)
    except BaseException:
        boot.kill()
        raise
    return lab


def attach(name):
    folder = _run_folder(name)
    if pid := _first_pid(folder):
        return Lab(folder, pid)
    raise LabError(f"{name} is not up; start it with: python -m tests.lab up {name}")


def down(name):
    """Ends every process of the lab and deletes its files, exports and logs included."""
    folder = _run_folder(name)
    if pid := _first_pid(folder):
        # The kernel ends all other processes of a pid namespace along with its first.
        os.kill(pid, signal.SIGKILL)
        wait(f"lab {name} to end", lambda: not Path(f"/proc/{pid}").exists())
    with locked("up"):
        _remove(folder)


@contextmanager
def temporary_lab(name, version=DEFAULT_VERSION):
    """A lab that ends with the block, or with this process if that is killed first."""
    lifeline, held_end = os.pipe()
    try:
        lab = up(name, version, lifeline=lifeline)
        try:
            yield lab
        finally:
            lab.end_commands()
            down(name)
    finally:
        os.close(lifeline)
        os.close(held_end)


def _run_folder(name):
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise LabError(f"bad lab name {name!r}: use letters, digits, dots and dashes")
    return RUN_FOLDERS / name


def _first_pid(folder):
    """The lab's process 1, or None. Its command line guards against a pid that was reused."""
    with suppress(FileNotFoundError, ProcessLookupError, ValueError):
        pid = int((folder / "pid").read_text())
        if bytes(folder) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
            return pid
    return None


def _start_boot(folder, version, lifeline):
    for subfolder in ("log", "work"):
        (folder / subfolder).mkdir(parents=True)
    (folder / "version").write_text(version)
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LAB_HOME": LAB_HOME}
    env |= {name: os.environ.get(name, "") for name in ("LAB_API_FLAGS", "LAB_CONTROLLER_FLAGS")}
    lifetime = "detached" if lifeline is None else "owned"
    with (folder / "log/boot.log").open("w") as log:
        return subprocess.Popen(
            [*UNSHARE, "bash", BOOT_SCRIPT, folder, version, lifetime],
            env=env,
            stdin=subprocess.DEVNULL if lifeline is None else lifeline,
            stdout=log,
            stderr=log,
            start_new_session=True,
            umask=0o022,
        )


def _await_stage(boot, folder, marker):
    def reached():
        if boot.poll() is not None:
            log = (folder / "log/boot.log").read_text()
            raise LabError(f"the lab did not boot; its logs are in {folder}/log\n{log}")
        return _first_pid(folder) and (folder / marker).exists()

    wait(f"the lab's {marker} file", reached, timeout=400)


def _remove_dead_labs():
    """A lab whose owner was killed ends by itself, but cannot delete its own files."""
    for folder in RUN_FOLDERS.glob("*"):
        if not _first_pid(folder):
            _remove(folder)


def _remove(folder):
    subprocess.run(["rm", "-rf", "--one-file-system", folder], check=True)
