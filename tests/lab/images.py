"""Turns folders into container images. The lab has no network, so it can pull none."""

import gzip
import hashlib
import importlib
import io
import json
import os
import pkgutil
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.lab import standins
from tests.lab.host import CHECKOUT, LabError

BUSYBOX_IMAGE = "localhost/lab/busybox:1"
RSYNC_IMAGE = "localhost/lab/rsync:1"
CTR_IMAGES = ["ctr", "-n", "k8s.io", "images"]
IDLE_COMMAND = ["sh", "-c", 'trap "exit 0" TERM; sleep 2147483647 & wait']
TRANSFER = CHECKOUT / "migrator/transfer"
_AGENTS_MODULES = """
import sys
sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])
import agent.main, concurrent.futures.thread, encodings.ascii, importlib.machinery, os
for module in list(sys.modules.values()):
    for name in (getattr(module, "__file__", ""), getattr(module, "__cached__", "")):
        if name and name.startswith("/usr/lib/") and os.path.exists(name):
            print(name)
"""


def named_archives():
    """The files of LAB_IMAGES, which parts them as PATH does."""
    archives = [Path(name) for name in os.environ.get("LAB_IMAGES", "").split(os.pathsep) if name]
    if missing := [str(archive) for archive in archives if not archive.is_file()]:
        raise LabError(f"LAB_IMAGES names no such file: {', '.join(missing)}")
    return archives


def import_archives(lab, archives):
    """Comes before the stand-ins, which then leave these names alone."""
    for archive in archives:
        # Through its input, since the lab hides some of the machine's folders.
        with (gzip.open if archive.suffix in (".gz", ".tgz") else open)(archive, "rb") as file:
            imported = lab.run([*CTR_IMAGES, "import", "-"], input=file.read(), check=False)
        if imported.code:
            raise LabError(f"LAB_IMAGES: cannot import {archive}: {imported.stderr.strip()}")
        if "unpacking" not in imported.stdout:
            raise LabError(f"LAB_IMAGES: {archive} gives no image a name; save it by its tag")
    (lab.dir / "supplied-images").write_text("\n".join(image_names(lab)))


def image_names(lab):
    names = lab.run([*CTR_IMAGES, "list", "--quiet"]).stdout.split()
    return [name for name in names if "sha256:" not in name]


def import_standins(lab):
    """Calls `import_images(lab, rootfs)` of each module in standins/, with a busybox root."""
    for found in pkgutil.iter_modules(standins.__path__, f"{standins.__name__}."):
        module = importlib.import_module(found.name)
        if hasattr(module, "import_images"):
            with tempfile.TemporaryDirectory(dir=lab.dir) as rootfs:
                add_busybox(lab, Path(rootfs))
                module.import_images(lab, Path(rootfs))


def add_busybox(lab, rootfs):
    for folder, mode in ((".", 0o755), ("bin", 0o755), ("tmp", 0o1777)):
        (rootfs / folder).mkdir(parents=True, exist_ok=True)
        (rootfs / folder).chmod(mode)
    shutil.copy(lab.path("/usr/bin/busybox"), rootfs / "bin")
    for applet in set(lab.run(["/usr/bin/busybox", "--list"]).stdout.split()) - {"busybox"}:
        (rootfs / "bin" / applet).symlink_to("busybox")


def add_programs(lab, rootfs, *names):
    """Copies programs of the lab, with their shared libraries, into an image's /usr/bin."""
    for folder in ("usr/bin", "usr/lib", "lib64"):
        (rootfs / folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        program = lab.run(["sh", "-c", 'command -v "$1"', "sh", name]).stdout.strip()
        needs = lab.run(["ldd", program], check=False).stdout
        lab.run(["cp", "-L", program, rootfs / "usr/bin"])
        if libraries := re.findall(r"=> (/\S+)", needs):
            lab.run(["cp", "-L", *libraries, rootfs / "usr/lib"])
            lab.run(["cp", "-L", "/lib64/ld-linux-x86-64.so.2", rootfs / "lib64"])


def add_python(lab, rootfs):
    """Debian's, with as much of its library as the agent loads: each lab imports the image."""
    add_programs(lab, rootfs, "/usr/bin/python3")
    files = lab.run(
        ["/usr/bin/python3", "-I", "-S", "-c", _AGENTS_MODULES, TRANSFER]
    ).stdout.split()
    for name in files:
        (copy := rootfs / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(name, copy)
    needs = lab.run(["ldd", *(name for name in files if name.endswith(".so"))]).stdout
    lab.run(["cp", "-L", *set(re.findall(r"=> (/\S+)", needs)), rootfs / "usr/lib"])


def import_image(lab, tags, rootfs, *, entrypoint=(), cmd=(), user=""):
    supplied = (lab.dir / "supplied-images").read_text().split()
    if tags := [tag for tag in tags if tag not in supplied]:
        archive = image_archive(tags, rootfs, entrypoint=entrypoint, cmd=cmd, user=user)
        lab.run([*CTR_IMAGES, "import", "-"], input=archive)


def image_archive(tags, rootfs, *, entrypoint=(), cmd=(), user=""):
    """The bytes that `docker save` would give."""
    files = {"layer.tar": subprocess.check_output(["tar", "-cC", rootfs, "--numeric-owner", "."])}
    digest = hashlib.sha256(files["layer.tar"]).hexdigest()
    config = {
        "os": "linux",
        "architecture": "amd64",
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        "config": {
            "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
            "Entrypoint": [entrypoint] if isinstance(entrypoint, str) else list(entrypoint),
            "Cmd": list(cmd),
            "User": user,
        },
    }
    manifest = [{"Config": "config.json", "RepoTags": list(tags), "Layers": ["layer.tar"]}]
    files["config.json"] = json.dumps(config).encode()
    files["manifest.json"] = json.dumps(manifest).encode()
    return _archive(files)


def _archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
