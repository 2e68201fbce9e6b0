"""Guests, apps on them, and the CLI with limits that suit an emulated processor."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import yaml

from tests.kernel.app import App
from tests.lab import guests, scenes, trees
from tests.lab.guests import PATIENCE, SQUASHED_EXPORT
from tests.lab.servers import NEW_EXPORT, OLD_EXPORT

COMMAND_TIMEOUT = 2 * PATIENCE
SCENE_TIMEOUT = 6 * PATIENCE
STOP_HOOK = 'while [ -e pause ]; do touch "paused.$NFS_MIGRATOR_APP"; sleep 0.2; done'


class Scene:
    def __init__(
        self, lab, kernel="newest", *, nodes=1, outsider=False, squashed=False, prepare=""
    ):
        """`prepare` is a script for the server, before anything mounts its exports."""
        self.lab, self.apps = lab, []
        self.server, self.nodes, self.outsider = guests.boot(lab, kernel, nodes, outsider)
        self._share_code()
        if prepare:
            self.server.run(f"set -e; {prepare}")
        old, self.new_export = OLD_EXPORT, NEW_EXPORT
        if squashed:
            old, self.new_export = f"{SQUASHED_EXPORT}/old", f"{SQUASHED_EXPORT}/new"
            self.server.run(["install", "-d", "-o", "nobody", old, self.new_export])
        self.install = scenes.legacy_install(
            lab, server=self.server.address, export=old, running=False
        )
        # As a running legacy provisioner's does, this mount keeps an ended pod's delegations alive.
        self.mount(self.nodes[0], old)

    def add_app(self, *args, **options):
        self.apps.append(App(self, *args, **options))
        return self.apps[-1]

    def mount(self, client, export):
        """At the same path under /mnt."""
        source = f"{self.server.address}:{export}"
        client.run(f"mkdir -p /mnt{export} && mount -t nfs -o nfsvers=4.2 {source} /mnt{export}")

    def drop_server_caches(self):
        """The server forgets the names of its files, as it does under a large copy."""
        self.server.run("sync; echo 2 >/proc/sys/vm/drop_caches")

    def plan(self, *args, to_an_export=True):
        for app in self.apps:
            app.wait_running()
        hooks = {app.name: {"stop": STOP_HOOK, "start": "true"} for app in self.apps}
        (self.lab.workdir / "hooks.yaml").write_text(yaml.safe_dump({"hooks": hooks}))
        export = ["--nfs-path", self.new_export] * to_an_export
        return self.migrate("plan", "--config", "hooks.yaml", *export, *args)

    def start(self, command, *args):
        return self.lab.spawn_migrate(command, *["--yes"] * (command != "plan"), *args)

    def finish(self, process, expect=0):
        result = process.wait(COMMAND_TIMEOUT)
        print(result)  # a later failure is often explained by an earlier command
        assert "Traceback (most recent call last)" not in result.output
        return result.expect(expect)

    def migrate(self, *args, expect=0):
        return self.finish(self.start(*args), expect)

    def wait_during(self, process, what, predicate):
        def happened():
            assert process.running, f"it ended before {what}: {process.wait()}"
            return predicate()

        self.lab.wait(what, happened, COMMAND_TIMEOUT)

    @contextmanager
    def paused_before_the_stop(self, *args):
        """Starts a command. The block runs while every app is in its stop hook, and still up."""
        pause = self.lab.workdir / "pause"
        flags = [self.lab.workdir / f"paused.{app.name}" for app in self.apps]
        for flag in flags:
            flag.unlink(missing_ok=True)
        pause.touch()
        process = self.start(*args)
        self.wait_during(process, "the stop hooks", lambda: all(map(Path.exists, flags)))
        yield process
        pause.unlink()

    def losses(self):
        return [f"{app.claim}: {loss}" for app in self.apps for loss in app.losses()]

    def _share_code(self):
        code = guests.shared_folder(self.lab) / "code"
        code.mkdir()
        here = Path(__file__).parent
        for file in (here / "edits.py", here / "workload.py", trees.__file__):
            shutil.copy(file, code)
