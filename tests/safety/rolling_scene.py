"""The scene of the crash sweep for StatefulSets that move pod by pod."""

from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins
from tests.routes.scenarios import NAMESPACE
from tests.safety.judge import Judge
from tests.safety.scene import Scene

RETENTION = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}


class RollingScene(Scene):
    """For each name a set of two pods, which owns its claims."""

    def __init__(self, lab, names, scenario, shipped_role=False):
        self.lab, self.scenario, self.names, self._launches = lab, scenario, list(names), []
        self._login = shipped_logins(lab)[1] if shipped_role else {}
        self.judge = Judge(lab, NAMESPACE)
        scenes.legacy_install(lab)
        for name in names:
            for volume in writers.writing_statefulset(lab, NAMESPACE, name, **RETENTION):
                self.judge.remember(volume.claim, name, "StatefulSet")
        self.judge.remember_installs()
        self.run("plan", *scenario.arguments)

    def claim_of(self, name):
        return f"data-{name}-1"
