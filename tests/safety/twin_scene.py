"""The scene of the crash sweep for apps that move to a twin, and its judge."""

from itertools import product

from tests.lab import scenes, writers
from tests.lab.disks import fill
from tests.lab.roles import shipped_logins
from tests.lab.servers import NEW_EXPORT
from tests.lab.standins.provisioners import SUBDIR_IMAGE
from tests.routes.scenarios import FILES, NAMESPACE
from tests.safety.judge import CLAIM, PV, about_the_source, files_in
from tests.safety.scene import TWINS_NAMESPACE, Scene

TWINS_ACKS = "twin"
"""In place of a namespace, so that the two sides' writes are told apart."""
TWINS_OWN = {"own.txt": "the twin's\n"}


def start_new_class(new):
    """Of the old class's name, with a provisioner that works."""
    settings = {"provisioner": "example.com/subdir", "export": NEW_EXPORT}
    return scenes.legacy_install(new, name="subdir", image=SUBDIR_IMAGE, **settings)


def deploy_twin(new, namespace, name, **more):
    pod = writers.writer_pod(TWINS_ACKS, [name])
    writers.slow_down(pod)
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    writers.writing_deployment(new, namespace, name, name, wait=False, template=template, **more)


class TwinScene(Scene):
    """In another cluster each twin runs on a blank volume. In another namespace it is Pending."""

    def __init__(self, lab, names, scenario, shipped_role=False, new=None):
        self.lab, self.scenario, self.names, self._launches = lab, scenario, list(names), []
        is_elsewhere = "--dest-context" in scenario.arguments
        self._login = shipped_logins(lab)[1] if shipped_role and not is_elsewhere else {}
        self.new, self.namespace = lab, TWINS_NAMESPACE
        scenes.legacy_install(lab, wait=False)
        self.volumes = {n: scenes.legacy_volume(lab, NAMESPACE, n, files=FILES) for n in names}
        for name in names:
            self.add_writer(name, [name])
        if is_elsewhere:
            self.namespace = NAMESPACE
            self.new = new or lab.add_second_cluster()
            install = start_new_class(self.new)
        blanks = {}
        for name in names:
            if is_elsewhere:
                scenes.pending_claim(self.new, NAMESPACE, name, install=install)
                blanks[name] = fill(self.new, NAMESPACE, name, TWINS_OWN)
            else:
                scenes.pending_claim(lab, self.namespace, name)
            deploy_twin(self.new, self.namespace, name)
        scenes.wait_ready(lab, "Deployment", "default", "nfs-client-provisioner")
        for name in names:
            self.wait_up(name)
            if is_elsewhere:
                scenes.wait_ready(self.new, "Deployment", NAMESPACE, name)
        self.judge = TwinJudge(self, blanks)
        self.run("plan", *scenario.arguments)

    def refuse_the_new_volumes(self):
        """The twin's pods run, but never get Ready on the data. In memory only."""
        blanks = set(self.judge.blanks.values())

        def is_healthy(folders):
            return blanks.intersection(folders) or TWINS_ACKS not in {one.name for one in folders}

        self.new.kubelet.is_healthy = is_healthy


class TwinJudge:
    """Each method returns its complaints, as those of `Judge` do."""

    def __init__(self, scene, blanks):
        self._old, self._new, self._namespace = scene.lab, scene.new, scene.namespace
        self._volumes, self.blanks = scene.volumes, blanks
        self._files = {name: files_in(volume.folder) for name, volume in scene.volumes.items()}
        self._twins = {name: self._twin(CLAIM, name) for name in scene.names}
        self._installed = self._classes_and_provisioner()
        self._deletes_sources = scene.scenario.route == "copy"

    @property
    def old_folders(self):
        return [*(volume.folder for volume in self._volumes.values()), *self.blanks.values()]

    def has_its_source(self, name):
        return self._volumes[name].folder.exists()

    def is_on_old_volume(self, name):
        claim = self._twin(CLAIM, name)
        if not (claim and claim["spec"].get("volumeName")):
            return True
        return scenes.folder_of(self._new, self._namespace, name) == self.blanks.get(name)

    def at_any_instant(self, sources_may_go=False, _copies_may_go=False):
        complaints, may_go = [], sources_may_go and self._deletes_sources
        for cluster in (self._old, self._new):
            pvs = cluster.api.list(PV)
            complaints += [f"{pv} is unreserved" for pv in pvs if "claimRef" not in pv["spec"]]
        for name, volume in self._volumes.items():
            complaints += about_the_source(name, volume.folder, self._files[name], may_go)
            if name in self.blanks and not (self.blanks[name] / "own.txt").exists():
                complaints.append(f"what the twin of {name} held is gone")
            lives = product(*map(_lives, self._writes(name)))
            if any(one[0] < other[1] and other[0] < one[1] for one, other in lives):
                complaints.append(f"{name} and its twin wrote at the same time")
        return complaints

    def at_rest(self, sources_may_go=False):
        complaints = self.at_any_instant(sources_may_go)
        for name in self._volumes:
            complaints += self._about_the_app(name)
        if self._new is not self._old and self._classes_and_provisioner() != self._installed:
            complaints.append("the old cluster's classes or provisioner have changed")
        return complaints

    def _about_the_app(self, name):
        old = self._old.api.get("Deployment", name, NAMESPACE)
        is_back = self.is_on_old_volume(name)
        if old["spec"]["replicas"] != int(is_back):
            return [f"the old {name} has {old['spec']['replicas']} replicas"]
        claim = self._twin(CLAIM, name)
        if not claim or _unbound(claim) != _unbound(self._twins[name]):
            return [f"the twin's claim {name} is not as it was: {claim}"]
        writers.wait_writing(self._old, NAMESPACE if is_back else TWINS_ACKS, name)
        home = (self._old, NAMESPACE) if is_back else (self._new, self._namespace)
        folder, acknowledged = scenes.folder_of(*home, name), self._writes(name)
        present = set((folder / writers.WRITES_FILE).read_text().splitlines())
        if lost := [write for side in acknowledged for write in side if write.line not in present]:
            return [f"{name} lacks {len(lost)} acknowledged writes"]
        return [] if files_in(folder) == self._files[name] else [f"the files of {name} differ"]

    def at_the_end(self, sources_may_go=False):
        complaints = self.at_rest(sources_may_go)
        for name in self._volumes:
            if self._twin("Deployment", name)["spec"]["replicas"] != 1:
                complaints.append(f"the twin of {name} is stopped")
            old_pv = self._old.api.get(PV, self._volumes[name].pv)
            is_old = old_pv and old_pv["spec"]["claimRef"]["namespace"] == NAMESPACE
            has_moved = not self.is_on_old_volume(name)
            if has_moved and is_old and old_pv["spec"]["persistentVolumeReclaimPolicy"] != "Retain":
                complaints.append(f"deleting the old claim {name} would erase its folder")
        for cluster in (self._old, self._new):
            complaints += [
                f"{kind} {obj['metadata']['name']} still bears a mark"
                for kind in (CLAIM, "Deployment", "Pod", "Job")
                for obj in cluster.api.list(kind)
                if "deletionTimestamp" not in obj["metadata"]
                and "nfs-migrator/" in str(obj["metadata"].get("labels"))
            ]
            complaints += ["a lock is left" for _ in cluster.api.list("Lease", "nfs-migrator")]
        return complaints

    def called_off(self):
        moved = [f"{name} has moved" for name in self._volumes if not self.is_on_old_volume(name)]
        return self.at_the_end() + moved

    def _writes(self, name):
        """The old app's, and those that its twin did not make to its blank volume."""
        old, twins = (
            writers.acknowledged_writes(self._old, side, name) for side in (NAMESPACE, TWINS_ACKS)
        )
        log = name in self.blanks and self.blanks[name] / writers.WRITES_FILE
        on_the_blank = set(log.read_text().splitlines()) if log and log.exists() else set()
        return old, [write for write in twins if write.line not in on_the_blank]

    def _twin(self, kind, name):
        return self._new.api.get(kind, name, self._namespace)

    def _classes_and_provisioner(self):
        found = self._old.api.list("StorageClass") + self._old.api.list("Deployment", "default")
        return [(obj["metadata"]["uid"], obj.get("spec"), obj.get("provisioner")) for obj in found]


def _unbound(claim):
    return {key: value for key, value in claim["spec"].items() if key != "volumeName"}


def _lives(writes):
    """Of each pod, the time of its first write and of its last."""
    times = {}
    for write in writes:
        times.setdefault(write.line.split()[0], []).append(write.time)
    return [(own[0], own[-1]) for own in times.values()]
