"""The scene of the crash sweep for claims that are on a node's own disk."""

from tests.lab import disks
from tests.lab.roles import shipped_logins
from tests.routes.scenarios import FILES, NAMESPACE
from tests.safety.judge import Judge
from tests.safety.scene import ONE_POD_TO_NFS, Scene


class DiskScene(Scene):
    """For each name a Deployment and a claim of that name."""

    def __init__(self, lab, names, scenario, shipped_role=False):
        self.lab, self.scenario, self.names, self._launches = lab, scenario, list(names), []
        self._login = shipped_logins(lab)[1] if shipped_role else {}
        scenario.prepare(lab)
        disks.start_disks(lab)
        self.judge = Judge(lab, NAMESPACE, new_class=scenario.arguments[-1])
        for name in names:
            mode = "ReadWriteOncePod" if scenario is ONE_POD_TO_NFS else "ReadWriteOnce"
            disks.disk_claim(lab, NAMESPACE, name, mode=mode)
            self.add_writer(name, [name])
        for name in names:
            self.wait_up(name)
            disks.fill(lab, NAMESPACE, name, FILES)
            self.judge.remember(name, name)
        self.judge.remember_installs()
        self.run("plan", *scenario.arguments)
