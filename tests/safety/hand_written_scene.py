"""The scene of the crash sweep for hand-written PVs that share a folder."""

from tests.lab import scenes
from tests.lab.roles import shipped_logins
from tests.lab.servers import FIRST_SERVER, OLD_EXPORT
from tests.operations.retiring.servers import static_volume, stray_folder
from tests.routes.scenarios import NAMESPACE
from tests.safety.judge import Judge
from tests.safety.scene import Scene


class HandWrittenScene(Scene):
    """For each name a Deployment with two claims, whose PVs name one folder."""

    def __init__(self, lab, names, scenario, shipped_role=False):
        self.lab, self.scenario, self.names, self._launches = lab, scenario, list(names), []
        self._login = shipped_logins(lab)[1] if shipped_role else {}
        self.judge = Judge(lab, NAMESPACE)
        scenes.ensure_namespace(lab, NAMESPACE)
        for name in names:
            path, claims = f"{OLD_EXPORT}/{name}", [name, f"{name}-twin"]
            stray_folder(lab, path)
            for claim in claims:
                for item in static_volume(claim, {"nfs": {"server": FIRST_SERVER, "path": path}}):
                    lab.api.create(item)
            self.add_writer(name, claims)
            self.wait_up(name)
            for claim in claims:
                self.judge.remember(claim, name)
        self.judge.remember_installs()
        self.run("plan", *scenario.arguments)
