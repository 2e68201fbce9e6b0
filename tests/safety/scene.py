"""Apps with live writers on legacy volumes, a plan for them, and their judge."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from tests.lab import scenes, writers
from tests.lab.disks import NFS_CLASS, OLD_DISKS, start_nfs_class
from tests.lab.roles import shipped_logins
from tests.lab.second_cluster import NEW_CONTEXT
from tests.lab.servers import FIRST_SERVER, NEW_EXPORT
from tests.routes.scenarios import FILES, NAMESPACE, SCENARIOS, Scenario
from tests.safety.crowd import CROWDED, add_crowd
from tests.safety.judge import Judge
from tests.safety.launcher import Launch
from tests.standins.launch import LOCAL_CLASS

TWINS_NAMESPACE = "media"
COPY = Scenario("copy", ("--nfs-path", NEW_EXPORT))
INLINE = Scenario("inline", ("--from-server", FIRST_SERVER, "--nfs-path", NEW_EXPORT))
HAND_WRITTEN = Scenario("copy", INLINE.arguments)
ROLLING = Scenario("copy", ("--rolling", "--nfs-path", NEW_EXPORT))
_OFF_DISKS = ("--source-class", OLD_DISKS, "--to", "class", "--dest-class")
DISK_TO_DISK = Scenario("copy", (*_OFF_DISKS, LOCAL_CLASS))
DISK_TO_NFS = Scenario("copy", (*_OFF_DISKS, NFS_CLASS), start_nfs_class)
ONE_POD_TO_NFS = Scenario(
    "copy", ("--namespace", NAMESPACE, *DISK_TO_NFS.arguments), start_nfs_class
)
TO_A_CLUSTER = Scenario("copy", ("--dest-context", NEW_CONTEXT, "--namespace", NAMESPACE))
TO_A_CLUSTER_IN_PLACE = Scenario("repoint", (*TO_A_CLUSTER.arguments, "--route", "repoint"))
_RENAMING = ("--dest-namespace", f"{NAMESPACE}={TWINS_NAMESPACE}")
TO_A_NAMESPACE = Scenario("copy", (*_RENAMING, "--nfs-path", NEW_EXPORT))
TO_A_NAMESPACE_IN_PLACE = Scenario("rebind", (*_RENAMING, "--route", "auto"))
TWIN_SCENARIOS = {
    "cluster": TO_A_CLUSTER,
    "cluster-repoint": TO_A_CLUSTER_IN_PLACE,
    "namespace": TO_A_NAMESPACE,
    "namespace-rebind": TO_A_NAMESPACE_IN_PLACE,
}
EVERY_SCENARIO = {"copy": COPY, "crowded": CROWDED, "inline": INLINE, "rolling": ROLLING}
EVERY_SCENARIO |= {"hand-written": HAND_WRITTEN} | SCENARIOS
EVERY_SCENARIO |= {"disk": DISK_TO_DISK, "disk-to-nfs": DISK_TO_NFS, "one-pod": ONE_POD_TO_NFS}
BEYOND_THE_SHIPPED_ROLE = {"csi", "ganesha", "helm"}


def app(name):
    return f"{NAMESPACE}.{name}"


class Scene:
    """For each name a Deployment and a claim of that name. `NAME+OTHER` has a second claim."""

    tamper = None  # for each `Launch` that names none

    def __init__(self, lab, names, scenario=COPY, adjust=None, shipped_role=False):
        self.lab, self.scenario, self._launches = lab, scenario, []
        claims = {name.split("+")[0]: name.split("+") for name in names}
        self.names = list(claims)
        scenario.prepare(lab)
        new_class = dict(pairwise(scenario.arguments)).get("--dest-class")
        self.judge = Judge(lab, NAMESPACE, scenario.route != "empty", new_class)
        is_covered = not BEYOND_THE_SHIPPED_ROLE.intersection(scenario.arguments)
        self._login = shipped_logins(lab)[1] if shipped_role and is_covered else {}
        scenes.legacy_install(lab, wait=False)
        self.volumes = {}
        for name, own in claims.items():
            for claim in own:
                self.volumes[claim] = scenes.legacy_volume(lab, NAMESPACE, claim, files=FILES)
            self.add_writer(name, own)
        crowds = {name: add_crowd(lab, name) for name in self.names if scenario is CROWDED}
        if adjust:
            adjust(self)
        if scenario.route == "empty":
            routes = ", ".join(f"{NAMESPACE}/{claim}: empty" for claim in self.volumes)
            (lab.workdir / "empty.yaml").write_text(f"claim-routes: {{{routes}}}\n")
        scenes.wait_ready(lab, "Deployment", "default", "nfs-client-provisioner")
        for name, own in claims.items():
            self.wait_up(name)
            for claim in own:
                self.judge.remember(claim, name)
        for name, (objects, claim) in crowds.items():
            scenes.wait_ready(lab, "StatefulSet", NAMESPACE, f"{name}-db")
            self.judge.remember(claim, name)
            self.judge.remember_others(objects)
        self.judge.remember_installs()
        self.run("plan", *scenario.arguments)

    def add_writer(self, name, claims):
        pod = writers.writer_pod(NAMESPACE, claims)
        writers.slow_down(pod)
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        writers.writing_deployment(self.lab, NAMESPACE, name, claims, wait=False, template=template)

    def refuse_the_new_volumes(self):
        """There, each app's start hook fails; its pods are started all the same. In memory, where
        a hook can see no cluster, the pods run there but never get Ready."""
        if self.lab.in_memory:
            self.lab.kubelet.is_healthy = set(self.judge.old_folders).intersection
            return
        pv = f"kubectl get pvc -n {NAMESPACE} $NAME -o jsonpath={{.spec.volumeName}}"
        hooks = {
            app(name): {
                "stop": "true",
                "start": f"NAME={name}; [ $({pv}) = {self.volumes[name].pv} ]",
            }
            for name in self.names
        }
        empty = {f"{NAMESPACE}/{claim}": "empty" for claim in self.volumes}
        config = {"hooks": hooks} | (
            {"claim-routes": empty} if self.scenario.route == "empty" else {}
        )
        (self.lab.workdir / "hooks.yaml").write_text(json.dumps(config))
        self.run("plan", "--refresh", "--config", "hooks.yaml")

    def start(self, *args, **options):
        asks = args[0] in ("apply", "rollback", "finalize", "abort")
        args = [*args, *["--yes"] * asks]
        if self.lab.in_memory:
            return self.lab.launch(["--timeout=15s", *args], self._login, **options)
        options.setdefault("tamper", self.tamper)
        self._launches.append(Launch(self.lab, args, env=self._login, **options))
        return self._launches[-1]

    def run(self, *args, expect=0, **options):
        return self.start(*args, **options).expect(expect)

    def states(self):
        apps = self.run("status", "-o", "json").json["apps"]
        return {found["name"].partition(".")[2]: found["state"] for found in apps}

    def on_old_volumes(self):
        return [claim for claim in self.volumes if self.judge.is_on_old_volume(claim)]

    def claim_of(self, name):
        """The one that the app moves first."""
        return name

    def folder(self, claim):
        return scenes.folder_of(self.lab, NAMESPACE, claim)

    def scale(self, name, replicas):
        self.lab.api.patch("Deployment", name, {"spec": {"replicas": replicas}}, NAMESPACE)

    def stop(self, name):
        self.scale(name, 0)
        self.lab.wait(f"the pods of {name} to go", lambda: not self.pods(name))

    def pods(self, name):
        found = self.lab.api.list("Pod", NAMESPACE, labels=f"app={name}")
        return [pod["metadata"]["name"] for pod in found]

    def hold(self, args, **points):
        """Starts a command, and returns once each named app waits at its point.

        An app that waits in a journal commit holds up all the others.
        """
        holds = {app(name): [point] for name, point in points.items()}
        return self.start(*args, holds=holds).wait_held(*holds)

    def quota(self, claims):
        spec = {"hard": {"persistentvolumeclaims": str(claims)}}
        self.lab.api.apply(scenes.manifest("v1", "ResourceQuota", "few", NAMESPACE, spec=spec))

        def is_in_force():
            status = self.lab.api.get("ResourceQuota", "few", NAMESPACE)["status"]
            return status.get("used") and status["hard"] == spec["hard"]

        self.lab.wait("the quota to be in force", is_in_force)

    def wait_up(self, name):
        scenes.wait_ready(self.lab, "Deployment", NAMESPACE, name)
        writers.wait_writing(self.lab, NAMESPACE, name)

    def let_the_lock_expire(self):
        """Spares a test the wait, by dating the last renewal 30 s back."""
        then = datetime.now(UTC) - timedelta(seconds=30)
        patch = {"spec": {"renewTime": f"{then:%Y-%m-%dT%H:%M:%S.%fZ}"}}
        self.lab.api.patch("Lease", "nfs-migrator", patch, "nfs-migrator")

    def close(self):
        for launch in self._launches:
            launch.kill()
