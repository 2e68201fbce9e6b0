"""A Deployment that runs workload.py on one node, and a local model of what it has written."""

from tests.kernel import edits
from tests.lab import guests, scenes
from tests.lab.guests import PATIENCE
from tests.lab.images import BUSYBOX_IMAGE

NAMESPACE = "shop"
USER = 1000  # not root, so that the same app works under root squash
# Process 1 loses a signal that comes before its handler, and Python is slow to start here.
HOLD_TERM = ["/usr/bin/env", "--block-signal=TERM"]


class Writer:
    """It keeps to the folder of the volume that has its name."""

    def __init__(self, lab, name, node, nfs_version, volume_model, rounds):
        self.lab, self.name, self.node, self.nfs_version = lab, name, node, nfs_version
        self.model = volume_model / name
        self._control = guests.shared_folder(lab) / "control" / name
        self._control.mkdir(parents=True)
        self._control.chmod(0o777)
        self._ordered = []
        self.model.mkdir(parents=True)
        for round_name in rounds:
            edits.seed(self.model / round_name)

    def deploy(self, claim, pace):
        labels = {"labels": {"app": self.name}}
        template = {"metadata": labels, "spec": self._pod(claim, pace)}
        spec = {"selector": {"matchLabels": labels["labels"]}, "template": template}
        self.lab.api.create(
            scenes.manifest("apps/v1", "Deployment", self.name, NAMESPACE, spec=spec)
        )

    def order(self, when, round_name):
        (self._control / f"{when}.{round_name}").touch()
        self._ordered.append(round_name)

    def wait_obeyed(self):
        """Brings the model up to date with each round that the app reports as made."""
        while self._ordered:
            round_name = self._ordered.pop(0)
            self._wait_for(f"done.{round_name}")
            with (self.model / round_name / "files/held").open("r+b") as held:
                edits.make_round(self.model / round_name, self.nfs_version, held.fileno())

    def wait_running(self):
        def running():
            pods = self.lab.api.list("Pod", NAMESPACE, labels=f"app={self.name}")
            if len(pods) != 1 or "deletionTimestamp" in pods[0]["metadata"]:
                return False
            states = pods[0]["status"].get("containerStatuses", [])
            assert not any(state["restartCount"] for state in states), self._last_words(pods[0])
            started = (self._control / f"running.{pods[0]['metadata']['name']}").exists()
            return started and all(state["ready"] for state in states) and states

        self.lab.wait(f"{self.name} to run", running, PATIENCE)

    def linger(self):
        (self._control / "linger").touch()

    def wait_lingering(self):
        self._wait_for("stopping")

    def stop_lingering(self):
        (self._control / "linger").unlink()

    def acknowledged_lines(self):
        record = self._control / "acknowledged"
        return record.read_text().split("\n")[:-1]

    def _wait_for(self, file):
        self.lab.wait(f"{self.name} to report {file}", (self._control / file).exists, PATIENCE)

    def _last_words(self, pod):
        logs = ("logs", "--previous", "-n", NAMESPACE, pod["metadata"]["name"])
        return f"{self.name} crashed: {self.lab.kubectl(*logs, check=False).output}"

    def _pod(self, claim, pace):
        # The image has no Python, so the pod borrows the node's.
        borrowed = {"/usr": "/usr", "/lib": "/usr/lib", "/lib64": "/usr/lib64"}
        borrowed |= {"/code": "/shared/code", "/control": f"/shared/control/{self.name}"}
        volumes = [{"name": at[1:], "hostPath": {"path": path}} for at, path in borrowed.items()]
        volumes.append({"name": "data", "persistentVolumeClaim": {"claimName": claim}})
        arguments = [f"/data/{self.name}", self.nfs_version, pace]
        container = {
            "name": "writer",
            "image": BUSYBOX_IMAGE,
            "command": [*HOLD_TERM, "/usr/bin/python3", "-S", "/code/workload.py", *arguments],
            "volumeMounts": [{"name": v["name"], "mountPath": f"/{v['name']}"} for v in volumes],
        }
        return {
            "nodeSelector": {"kubernetes.io/hostname": self.node.name},
            "securityContext": {"runAsUser": USER, "runAsGroup": USER},
            "terminationGracePeriodSeconds": PATIENCE,
            "containers": [container],
            "volumes": volumes,
        }
