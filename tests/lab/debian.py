"""Downloads Debian's packages and unpacks them into a folder, leaving the machine's apt alone."""

import re
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.lab.host import LabError

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
run = partial(subprocess.run, check=True, umask=0o022)


class Apt:
    """With lists and a cache of its own."""

    def __init__(self, folder):
        self._folder = folder
        for subfolder in ("lists/partial", "archives/partial"):
            (folder / subfolder).mkdir(parents=True)
        (folder / "conf").write_text(
            "#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
            f'Dir::State::Lists "{folder}/lists"; Dir::Cache "{folder}";\n'
            'Debug::NoLocking "true"; APT::Sandbox::User "root";\n'
        )
        self._call("apt-get", "update")

    def switch_to(self, suite):
        """Takes packages from another suite, on the mirror that this machine uses."""
        query = ("indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
        mirrors = self._call("apt-get", *query).split()
        if not mirrors:
            raise LabError(f"apt knows no Debian mirror to take {suite} from")
        sources = self._folder / "sources.list"
        sources.write_text(f"deb [signed-by={KEYRING}] {mirrors[0]} {suite} main\n")
        with (self._folder / "conf").open("a") as conf:
            print(f'Dir::Etc::SourceList "{sources}"; Dir::Etc::SourceParts "-";', file=conf)
        self._call("apt-get", "update")

    def dependencies(self, package):
        return re.findall(r"Depends: (\S+)", self._call("apt-cache", "depends", package))

    def download(self, packages):
        self._call("apt-get", "download", *packages)

    def download_with_dependencies(self, packages):
        """Only those dependencies that this machine lacks."""
        options = ("--download-only", "--reinstall", "--no-install-recommends")
        self._call("apt-get", "install", *options, *packages)

    def unpack_into(self, root):
        merge_usr(root)
        for package in (self._folder / "archives").glob("*.deb"):
            files = run(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE).stdout
            run(["tar", "-x", "--keep-directory-symlink", "-C", root], input=files)

    def _call(self, program, *args):
        command = [program, "-c", self._folder / "conf", "-qq", *args]
        options = {"cwd": self._folder / "archives", "stdout": subprocess.PIPE, "text": True}
        return run(command, **options).stdout


@contextmanager
def private_apt(root):
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root) as folder:
        yield Apt(Path(folder))


def unpack_packages(packages, root):
    with private_apt(root) as apt:
        apt.download_with_dependencies(packages)
        apt.unpack_into(root)


def merge_usr(root):
    for folder in ("bin", "sbin", "lib"):
        (root / "usr" / folder).mkdir(parents=True, exist_ok=True)
        if not (root / folder).is_symlink():
            (root / folder).symlink_to(f"usr/{folder}")
