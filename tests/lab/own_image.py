"""migrate's own image. The lab has no base image, so this machine's Python stands in for one."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tests.lab import images
from tests.lab.host import CHECKOUT, UV

OWN_IMAGE = "localhost/lab/nfs-migrator:1"


def import_own_image(lab):
    """As the Containerfile does it: the wheel and its locked dependencies, and no /etc/passwd."""
    if OWN_IMAGE in images.image_names(lab):
        return
    with tempfile.TemporaryDirectory(dir=lab.dir) as folder:
        rootfs = Path(folder)
        images.add_busybox(lab, rootfs)
        python = _add_python(rootfs)
        environment = rootfs / "opt/migrate"
        subprocess.run(
            [
                UV,
                "sync",
                "--quiet",
                "--locked",
                "--no-dev",
                "--no-editable",
                "--python",
                python,
                "--reinstall-package",
                "nfs-migrator",
            ],
            cwd=CHECKOUT,
            env=os.environ | {"UV_PROJECT_ENVIRONMENT": str(environment), "UV_LINK_MODE": "copy"},
            check=True,
        )
        _add_libraries(rootfs, [python, *rootfs.rglob("*.so")])
        launcher = rootfs / "bin/migrate"
        launcher.write_text(
            '#!/bin/sh\nexec /opt/migrate/bin/python /opt/migrate/bin/migrate "$@"\n'
        )
        launcher.chmod(0o755)
        (user,) = re.findall(r"^USER (\S+)", (CHECKOUT / "Containerfile").read_text(), re.MULTILINE)
        images.import_image(lab, [OWN_IMAGE], rootfs, entrypoint="migrate", user=user)


def _add_python(rootfs):
    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    unneeded = shutil.ignore_patterns("test", "site-packages", "config-*", "*.opt-?.pyc")
    shutil.copytree(library, _inside(rootfs, library), ignore=unneeded)
    shutil.copy(python, _inside(rootfs, python))
    return python


def _add_libraries(rootfs, programs):
    needs = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    for library in map(Path, set(re.findall(r"(/\S+) \(0x", needs))):
        if not library.is_relative_to(rootfs):
            shutil.copy(library, _inside(rootfs, library))


def _inside(rootfs, path):
    place = rootfs / path.relative_to("/")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place
