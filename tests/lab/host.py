"""What the lab needs from the machine it runs on, and where it keeps its files."""

import fcntl
import os
import platform
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
UV = shutil.which("uv") or str(CHECKOUT / ".tools/bin/uv")
LAB_HOME = Path(os.environ.get("LAB_HOME") or Path.home() / ".cache/nfs-lab").resolve()
MOUNTED_OVER = ("/usr", "/etc", "/run", "/srv", "/var/lib", "/var/log", "/var/tmp")
UNSHARE = ["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child"]


class LabError(Exception):
    """The lab could not do what was asked."""


def why_lab_cannot_run():
    """The reason in words, or None on a machine that can run the lab."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return f"it needs Linux on x86-64, and this is {platform.system()} {platform.machine()}"
    if os.geteuid() != 0:
        return "it needs root"
    for program in ("apt-get", "dpkg-deb", "unshare", "nsenter"):
        if not shutil.which(program):
            return f"it needs Debian's {program}"
    probe = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
    if probe.returncode:
        return f"it needs to make namespaces ({probe.stderr.strip()})"
    return None


def require_usable_host():
    if reason := why_lab_cannot_run():
        raise LabError(f"the lab cannot run here: {reason}")
    if not re.fullmatch(r"[\w./+@-]+", str(LAB_HOME), re.ASCII):
        raise LabError(f"LAB_HOME has characters that mount options cannot carry: {LAB_HOME}")
    for folder in (LAB_HOME, CHECKOUT):
        if any(folder.is_relative_to(hidden) for hidden in MOUNTED_OVER):
            raise LabError(f"the lab mounts over {folder}; keep it outside {MOUNTED_OVER}")


@contextmanager
def locked(name):
    """Keeps parallel test processes from doing the same job at once."""
    LAB_HOME.mkdir(parents=True, exist_ok=True)
    with (LAB_HOME / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
