"""A legacy volume on the kernel's NFS server, with a writer on each of some nodes."""

import io
import tarfile
from dataclasses import replace

from tests.kernel import edits, judge
from tests.kernel.writer import NAMESPACE, USER, Writer
from tests.lab import scenes

# No writer opens these, so a test can write to them from elsewhere.
SPARE_FILES = ("ledger", "checkpoint")


class App:
    def __init__(self, scene, name, nfs_version="4.2", *, nodes=1, pace="busy", nested=False):
        """A `quiet` app writes nothing. With `nested`, the round `stop` is on another disk."""
        self.scene, self.claim, self.name = scene, name, f"{NAMESPACE}.{name}"
        self.nfs_version, self._pace = nfs_version, pace
        lab, self._server = scene.lab, scene.server
        # 4.2 is the default, and each set of options costs the node another provisioner.
        options = () if nfs_version == "4.2" else (f"nfsvers={nfs_version}",)
        install = replace(scene.install, mount_options=options)
        self.old_folder = scenes.bound_claim(lab, NAMESPACE, name, install=install).nfs_path
        self.model = lab.workdir / "models" / name
        names = [name, *(f"{name}-on-{node.name}" for node in scene.nodes[1:nodes])]
        rounds = edits.ROUNDS if pace == "busy" else ()
        self.writers = [
            Writer(lab, writer, node, nfs_version, self.model, rounds)
            for writer, node in zip(names, scene.nodes, strict=False)
        ]
        for spare in SPARE_FILES:
            (self.model / spare).write_text("as it was seeded")
        self.model.chmod(0o777)
        if nested:
            self._mount_a_disk(f"{self.old_folder}/{name}/stop")
        self._upload(self.model, self.old_folder)
        for writer in self.writers:
            writer.deploy(name, pace)

    @property
    def folder(self):
        """The one that the claim is bound to now."""
        return scenes.pv_of(self.scene.lab, NAMESPACE, self.claim)["spec"]["nfs"]["path"]

    @property
    def has_moved(self):
        return self.folder != self.old_folder

    def edit_now(self, round_name):
        for writer in self.writers:
            writer.order("now", round_name)
        for writer in self.writers:
            writer.wait_obeyed()

    def edit_at_stop(self, round_name):
        for writer in self.writers:
            writer.order("at-stop", round_name)

    def move_a_tree_in(self):
        """One rename from elsewhere in the export, which says nothing of the tree's files."""
        edits.seed(self.model / "moved-in")
        outside = f"{self.scene.install.export}/outside-{self.claim}"
        self._upload(self.model / "moved-in", f"{outside}/tree")
        self._server.run(["chown", USER, outside])
        as_user = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
        move = ["mv", f"/mnt{outside}/tree", f"/mnt{self.old_folder}/moved-in"]
        self.scene.nodes[0].run([*as_user, *move])

    def wait_running(self):
        for writer in self.writers:
            writer.wait_running()

    def losses(self):
        """Once the app runs again: all that its present folder has wrong."""
        self.wait_running()
        wrong = []
        for writer in self.writers:
            writer.wait_obeyed()
            if self._pace == "busy":
                wrong += judge.lost_lines(self._server, self.folder, writer)
        return wrong + judge.differences(self._server, self.folder, self.model)

    def _mount_a_disk(self, path):
        disk = f"/srv/{self.claim}.ext4"
        self._server.run(
            f"set -e; mkdir -p {path}; mke2fs -q -t ext4 {disk} 32M; modprobe loop"
            f"; mount -o loop {disk} {path}; rmdir {path}/lost+found"
        )

    def _upload(self, local, folder):
        def owned(entry):
            return entry.replace(uid=USER, gid=USER, uname="", gname="", deep=False)

        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            archive.add(local, ".", filter=owned)
        unpack = f"mkdir -p {folder} && tar -x -C {folder} && sync"
        self._server.run(unpack, input=buffer.getvalue())
