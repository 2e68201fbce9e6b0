"""The scene and the judge of the crash sweep, for apps whose volumes are inline."""

from tests.lab import writers
from tests.lab.inline import inline_deployment, inline_folder
from tests.lab.roles import shipped_logins
from tests.lab.servers import NEW_EXPORT
from tests.routes.scenarios import NAMESPACE
from tests.safety.judge import about_the_source, files_in
from tests.safety.scene import Scene


class InlineJudge:
    def __init__(self, lab, names):
        self._lab = lab
        self._specs = {name: self._spec(name) for name in names}
        self._old = {name: inline_folder(lab, NAMESPACE, name) for name in names}
        self._files = {name: files_in(folder) for name, folder in self._old.items()}

    def _spec(self, name):
        """With its labels, and without the folder."""
        live = self._lab.api.get("Deployment", name, NAMESPACE)
        del live["spec"]["template"]["spec"]["volumes"][0]["nfs"]["path"]
        return live["metadata"]["labels"], live["spec"]

    @property
    def old_folders(self):
        return list(self._old.values())

    def has_its_source(self, name):
        return self._old[name].exists()

    def is_on_old_volume(self, name):
        return inline_folder(self._lab, NAMESPACE, name) == self._old[name]

    def at_any_instant(self, sources_may_go=False, copies_may_go=False):
        return [
            complaint
            for name, folder in self._old.items()
            for complaint in about_the_source(name, folder, self._files[name], sources_may_go)
        ]

    def at_rest(self, sources_may_go=False):
        lab, complaints = self._lab, self.at_any_instant(sources_may_go)
        complaints += [
            f"{name} is not as it was"
            for name, was in self._specs.items()
            if self._spec(name) != was
        ]
        if complaints:
            return complaints
        writers.wait_writing(lab, NAMESPACE, *self._old)
        for name in self._old:
            folder = inline_folder(lab, NAMESPACE, name)
            if (
                writers.lost_writes(lab, NAMESPACE, name, folder)
                or files_in(folder) != self._files[name]
            ):
                complaints.append(f"{name} lacks files or acknowledged writes")
        return complaints

    def at_the_end(self, sources_may_go=False):
        left = (self._lab.dir / "hosts").glob("*/tmp/nfs-migrator-*/*")
        return self.at_rest(sources_may_go) + [f"{thing} is left over" for thing in left]

    def called_off(self):
        moved = [f"{name} has moved" for name in self._old if not self.is_on_old_volume(name)]
        copies = [f"{copy} is left over" for copy in self._lab.path(NEW_EXPORT).iterdir()]
        return self.at_the_end() + moved + copies


class InlineScene(Scene):
    def __init__(self, lab, names, scenario, shipped_role=False):
        self.lab, self.scenario, self.names, self._launches = lab, scenario, list(names), []
        self._login = shipped_logins(lab)[1] if shipped_role else {}
        for name in names:
            inline_deployment(lab, NAMESPACE, name)
        for name in names:
            self.wait_up(name)
        self.judge = InlineJudge(lab, names)
        self.run("plan", *scenario.arguments)
