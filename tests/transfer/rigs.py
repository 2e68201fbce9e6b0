"""Each kind of pass behind one face, for the contract that all of them keep."""

import itertools
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from migrator.model.folders import Folder
from migrator.model.locations import PvRoot
from migrator.transfer.mover import Copy
from tests.lab import images
from tests.lab.scenes import manifest
from tests.lab.servers import FIRST_SERVER, NEW_EXPORT, OLD_EXPORT
from tests.lab.servers_like import FREEZING, WITHOUT_PYTHON, put_programs
from tests.lab.trees import tree_state
from tests.lab.waiting import wait
from tests.memory.mover import StandInMover
from tests.transfer.hosts import Volumes
from tests.transfer.meddling import Meddler, python_wrapper, rsync_wrapper

KEPT = "kept-files"
NEVER = threading.Event()
SSH_KINDS = {
    "walk": ({}, {}),
    "watched": ({}, {"watch": True}),
    "checksum": ({}, {"checksum": True}),
    "freezing": (FREEZING, {}),
    "freezing-watched": (FREEZING, {"watch": True}),
    "no-python": (WITHOUT_PYTHON, {}),
    "parked": (FREEZING, {"watch": True}),
}
POD_KINDS = ("job", "pod", "pod-with-login", "disk")
"""`job` has no Python. With `disk`, a login watches the old folder, and the new one is a PV."""


class Rig:
    """`path` leads from a server's path to the test's, and `run` runs a script there."""

    def set_up(self, server, exports, is_sync_back, **flags):
        self.exports = exports
        folders = [Folder.at(server, f"{export}/volume") for export in exports]
        self.copy = Copy("key", *folders, keep_in=KEPT if is_sync_back else "", **flags)
        self.make_folders()

    def make_folders(self):
        self.source, self.destination = (self.path(f"{export}/volume") for export in self.exports)
        for folder in (self.source, self.destination):
            folder.mkdir(exist_ok=True)

    def edit(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.source, check=True)

    def sync(self, *, final):
        result = self.mover.sync(self.copy, final=final, on_progress=id, cancel=NEVER)
        self.copy = replace(self.copy, source_inode=result.source_inode or self.copy.source_inode)
        return result

    def assert_equal(self):
        assert tree_state(self.destination) == tree_state(self.source)

    def use_tmpfs(self):
        self.mount(self.exports[0], "-t tmpfs tmpfs")
        self.make_folders()

    def use_failing_disk(self):
        """The destination takes writes into its cache, and its disk then has no room for them."""
        backing = f"{self.exports[0]}/backing"
        self.mount(backing, "-t tmpfs -o size=4m tmpfs")
        self.run(f"truncate -s 64m {backing}/disk; mkfs.ext4 -q -O ^has_journal {backing}/disk")
        self.mount(self.exports[1], f"-o loop,errors=continue {backing}/disk")
        self.make_folders()

    @contextmanager
    def final_pass_held_at(self, moment):
        """Yields its future. The block runs at that moment of the pass."""
        hooks, inside = self.prepare_hooks()
        number = next(self._holds)
        (hooks / moment).write_text(
            f"touch {inside}/held{number}; while [ -e {inside}/held{number} ]; do sleep 0.05; done"
        )
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(self.sync, final=True)
            wait(moment, lambda: (hooks / f"held{number}").exists() or running.done(), 180)
            try:
                yield running
            finally:
                (hooks / f"held{number}").unlink()

    _holds = itertools.count()


def fill_the_places_in_memory(host, mover):
    """The next agent that watches is parked between its passes."""
    others = [Volumes(host, name=f"other-{number}", watch=True) for number in range(6)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda volumes: volumes.sync(mover), others))


class SshRig(Rig):
    def __init__(self, host, mover, kind, is_sync_back):
        programs, flags = SSH_KINDS[kind]
        put_programs(host.path("/usr/local/bin"), programs)
        self.host, self.mover, self.path, self.run = host, mover, host.path, host.run
        self.set_up(host.name, ("/srv/old", "/srv/new"), is_sync_back, **flags)
        if kind == "parked":
            fill_the_places_in_memory(host, mover)
        Meddler(host, self.copy.source)

    def mount(self, target, words):
        self.run(f"mkdir -p {target}; mount {words} {target}")

    def prepare_hooks(self):
        return self.path("/srv/hooks"), "/srv/hooks"


def local_disk(lab, path):
    """A PV on the node's own disk, with no claim."""
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["lab"]}
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "persistentVolumeReclaimPolicy": "Retain",
        "local": {"path": path},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    lab.api.create(manifest("v1", "PersistentVolume", "disk", spec=spec))
    return PvRoot("default", "disk")


class JobRig(Rig):
    HOOKS = "/mnt/1/hooks"

    def __init__(self, lab, new_mover, scratch, is_sync_back, kind="job"):
        image = f"localhost/lab/meddling-{'rsync' if kind == 'job' else 'python'}:1"
        if image not in images.image_names(lab):
            images.add_busybox(lab, scratch)
            images.add_programs(lab, scratch, "rsync")
            programs = {"rsync": rsync_wrapper(self.HOOKS)}
            if kind != "job":
                images.add_python(lab, scratch)
                programs["python3"] = python_wrapper(self.HOOKS)
            (scratch / "usr/local/bin").mkdir(parents=True)
            put_programs(scratch / "usr/local/bin", programs)
            (scratch / "dev").mkdir()
            lab.import_image(image, scratch)
        logins = [FIRST_SERVER] if kind in ("pod-with-login", "disk") else []
        self.mover = new_mover(image={"mover": image}, logins=logins)
        self.lab, self.path = lab, lab.path
        self.set_up(FIRST_SERVER, (OLD_EXPORT, NEW_EXPORT), is_sync_back, watch=kind != "job")
        if kind == "disk":
            side = "source" if is_sync_back else "destination"
            self.copy = replace(self.copy, **{side: local_disk(lab, getattr(self.copy, side).path)})

    def sync(self, *, final):
        result = super().sync(final=final)
        if final:
            assert result.fingerprint.startswith("job3" if self.copy.watch else "job2"), result
        return result

    def run(self, script):
        self.lab.run(["sh", "-ec", script])

    def mount(self, target, words):
        *options, source = words.split()
        self.lab.mount(source, target, *options)

    def prepare_hooks(self):
        hooks = self.path(f"{NEW_EXPORT}/hooks")
        hooks.mkdir(exist_ok=True)
        return hooks, self.HOOKS


class StandInRig(Rig):
    """The mover of the lab in memory."""

    def __init__(self, scratch, is_sync_back):
        self.path, self._meanwhile = lambda path: scratch / path.lstrip("/"), lambda: None
        self.mover = StandInMover(
            "ssh", lambda folder: self.path(folder.path), scratch, lambda _: self._meanwhile()
        )
        for export in ("old", "new"):
            self.path(export).mkdir()
        self.set_up("nas", ("/old", "/new"), is_sync_back, watch=True)

    @contextmanager
    def final_pass_held_at(self, _moment):
        held, released = threading.Event(), threading.Event()
        self._meanwhile = lambda: held.set() or released.wait()
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(self.sync, final=True)
            held.wait(60)
            try:
                yield running
            finally:
                released.set()
