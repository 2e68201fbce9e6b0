"""Turns folders into container images. The lab has no network, so it can pull none."""

import hashlib
import importlib
import io
import json
import pkgutil
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

from tests.lab import standins

BUSYBOX_IMAGE = "localhost/lab/busybox:1"
RSYNC_IMAGE = "localhost/lab/rsync:1"
IDLE_COMMAND = ["sh", "-c", 'trap "exit 0" TERM; sleep 2147483647 & wait']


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


def import_image(lab, tags, rootfs, *, entrypoint=(), cmd=()):
    layer = lab.dir / "layer.tar"
    lab.run(["tar", "-C", Path(rootfs).absolute(), "--numeric-owner", "-cf", layer, "."])
    files = {"layer.tar": layer.read_bytes()}
    layer.unlink()
    digest = hashlib.sha256(files["layer.tar"]).hexdigest()
    config = {
        "os": "linux",
        "architecture": "amd64",
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        "config": {
            "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
            "Entrypoint": [entrypoint] if isinstance(entrypoint, str) else list(entrypoint),
            "Cmd": list(cmd),
        },
    }
    manifest = [{"Config": "config.json", "RepoTags": list(tags), "Layers": ["layer.tar"]}]
    files["config.json"] = json.dumps(config).encode()
    files["manifest.json"] = json.dumps(manifest).encode()
    lab.run(["ctr", "-n", "k8s.io", "images", "import", "-"], input=_archive(files))


def _archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
