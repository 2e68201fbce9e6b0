"""Fetches what guests need into LAB_HOME: QEMU, the NFS programs, and Debian's kernels."""

import lzma
import os
import re
import shutil
import subprocess
from functools import partial

from tests.lab import debian
from tests.lab.host import LAB_HOME, LabError
from tests.lab.install import once

# `stable` is the kernel of the machine's own Debian, whose nfsd gives no write delegations.
SUITES = {"newest": "trixie-backports", "stable": None}
DEFAULT_KERNEL = "newest"
PROGRAMS = LAB_HOME / "guest-tools"
# A dependency that the machine has is not fetched, so each package whose files are looked for in
# PROGRAMS is named: QEMU's modules and firmware too.
PACKAGES = (
    *("qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios", "e2fsprogs", "kmod"),
    *("nfs-kernel-server", "nfs-common", "rpcbind", "nfs-ganesha", "nfs-ganesha-vfs"),
)
BOOT_MODULES = ("virtio_pci", "virtio_blk", "virtio_net", "9pnet_virtio", "9p", "overlay", "ext4")
NEEDLESS_DRIVERS = ("gpu", "media", "infiniband", "staging", "iio", "scsi", "usb", "net/wireless")


def install(kernel=DEFAULT_KERNEL):
    """The folder with `vmlinuz`, `boot-modules` and `usr/lib/modules`."""
    if kernel not in SUITES:
        raise LabError(f"bad kernel {kernel!r}; try one of {', '.join(SUITES)}")
    once(PROGRAMS.name, PACKAGES, debian.unpack_packages)
    return once(f"linux-{kernel}", ("linux-image-amd64",), partial(_fetch, SUITES[kernel]))


def programs_environment():
    """Lets the unpacked programs run where they lie."""
    libraries = PROGRAMS / "usr/lib/x86_64-linux-gnu"
    return {"LD_LIBRARY_PATH": str(libraries), "QEMU_MODULE_DIR": str(libraries / "qemu")}


def _fetch(suite, packages, root):
    with debian.private_apt(root) as apt:
        if suite:
            apt.switch_to(suite)
        images = [name for name in apt.dependencies(*packages) if name.startswith("linux-image-")]
        parts = filter(
            re.compile(r"linux-(base|binary|modules)-\d").match, apt.dependencies(*images)
        )
        apt.download([*images, *parts])
        apt.unpack_into(root)
    (modules,) = (root / "usr/lib/modules").iterdir()
    for drivers in NEEDLESS_DRIVERS:
        shutil.rmtree(modules / "kernel/drivers" / drivers, ignore_errors=True)
    image = next(path for path in root.rglob("vmlinuz*") if not path.is_symlink())
    image.rename(root / "vmlinuz")
    _kmod("depmod", "-b", root, modules.name)
    _collect_boot_modules(root, modules.name)


def _collect_boot_modules(root, release):
    """Numbered in the order of loading."""
    commands = _kmod("modprobe", "-d", root, "-S", release, "-a", "--show-depends", *BOOT_MODULES)
    (root / "boot-modules").mkdir()
    for number, path in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", commands))):
        with (lzma.open if path.endswith(".xz") else open)(path, "rb") as module:
            (root / f"boot-modules/{number:02}.ko").write_bytes(module.read())


def _kmod(*argv):
    options = {"env": os.environ | programs_environment(), "stdout": subprocess.PIPE, "text": True}
    return debian.run(argv, executable=PROGRAMS / "bin/kmod", **options).stdout
