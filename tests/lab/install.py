"""Fetches the lab's programs into LAB_HOME, once. Nothing is installed on the machine itself."""

import asyncio
import re
import shutil
import sys

from tests.lab import debian
from tests.lab.host import LAB_HOME, LabError, locked, require_usable_host

DEFAULT_VERSION = "1.34.3"
OLDEST_VERSION = "1.20.3"
VERSIONS = (OLDEST_VERSION, "1.23.6", "1.29.4", DEFAULT_VERSION)

DEBIAN_PACKAGES = (
    *("containerd", "runc", "containernetworking-plugins", "busybox-static", "iproute2"),
    *("openssh-server", "openssh-client", "rsync", "sudo", "curl", "openssl"),
    *("findutils", "acl", "attr", "xfsprogs", "btrfs-progs", "procps", "python3"),
    *("bindfs", "git"),
)
# Debian's jq 1.6 takes ten times as long to start, and the provisioner stand-in starts it a lot.
TOOL_PACKAGES = ("etcd", f"kubernetes-client={DEFAULT_VERSION}", "jq>=1.7")
TOOLS = LAB_HOME / "tools"


def install(version=DEFAULT_VERSION):
    """Fetches whatever a lab of this Kubernetes version still lacks."""
    require_usable_host()
    if not re.fullmatch(r"1\.\d+\.\d+", version):
        raise LabError(f"bad version {version!r}; try one of {', '.join(VERSIONS)}")
    _add_debian_packages(LAB_HOME / "debian")
    once(TOOLS.name, TOOL_PACKAGES, _install_conda_packages)
    servers = (f"kubernetes-server={version}", f"kubernetes-node={version}")
    once(f"kubernetes-{version}", servers, _install_conda_packages)


def helm(major):
    """The path of a real Helm 3 or 4."""
    return program("helm", major, package="kubernetes-helm")


def argocd(major):
    """The paths of a real Argo CD, whose CLI holds the controllers too, and of its Redis."""
    version = {2: "2.12.3", 3: "3.4.3"}[major]
    return program("argocd", version, package="argocd-cli"), program("redis-server", 8)


def program(name, version, package=None):
    """The path of conda-forge's build of one version of a program."""
    packages = (f"{package or name}={version}",)
    return once(f"{name}-{version}", packages, _install_conda_packages) / "bin" / name


def once(name, packages, fetch):
    prefix = LAB_HOME / name
    stamp, wanted = prefix / ".installed", " ".join(packages)
    with locked(f"install-{name}"):
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"lab: fetching {wanted}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            fetch(packages, prefix)
            stamp.write_text(wanted)
    return prefix


def _add_debian_packages(root):
    """Adds in place: the running labs of other checkouts have this folder under their /usr."""
    stamp = root / ".unpacked"
    with locked("install-debian"):
        present = stamp.read_text().split() if stamp.exists() else []
        if missing := [package for package in DEBIAN_PACKAGES if package not in present]:
            print(f"lab: fetching {' '.join(missing)}", file=sys.stderr)
            debian.unpack_packages(missing, root)
            stamp.write_text(" ".join([*present, *missing]))


def _install_conda_packages(packages, prefix):
    import rattler  # slow to import, and needed only on the first run

    async def solve_and_install():
        cache = LAB_HOME / "conda"
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)

    asyncio.run(solve_and_install())
