"""What the route tests ask of the cluster afterwards."""

from tests.lab.scenes import folder_of
from tests.lab.writers import lost_writes, wait_writing
from tests.routes.scenarios import CLAIM, FILES, NAMESPACE, WORKLOAD

SCRATCH_KINDS = ("Job", "Pod", "PersistentVolumeClaim", "PersistentVolume")


def without_ssh(lab):
    """Takes the operator's keys away, so that any login would fail."""
    lab.run(["rm", "-r", lab.home / ".ssh"])


def routes_in(plan):
    return {volume["claim"]: volume["route"] for volume in plan.json["volumes"]}


def findings_in(plan):
    return {finding["code"]: finding for finding in plan.json["findings"]}


def pod_uids(lab):
    return {pod["metadata"]["uid"] for pod in lab.api.list("Pod", NAMESPACE)}


def assert_nothing_lost(lab):
    wait_writing(lab, NAMESPACE, CLAIM)
    assert lost_writes(lab, NAMESPACE, CLAIM) == []
    folder = folder_of(lab, NAMESPACE, CLAIM)
    for name, content in FILES.items():
        assert (folder / name).read_bytes() == (
            content if isinstance(content, bytes) else content.encode()
        )


def mover_objects(lab):
    selector = "nfs-migrator/scratch=mover"
    return [obj for kind in SCRATCH_KINDS for obj in lab.api.list(kind, labels=selector)]


def delete_the_app(lab):
    """Returns once the provisioner has reclaimed its volume."""
    pv = lab.api.get("PersistentVolumeClaim", CLAIM, NAMESPACE)["spec"]["volumeName"]
    lab.api.delete("Deployment", WORKLOAD, NAMESPACE)
    lab.api.delete("PersistentVolumeClaim", CLAIM, NAMESPACE)
    lab.wait(f"PV {pv} to be reclaimed", lambda: not lab.api.get("PersistentVolume", pv))


def archive_of(folder):
    return folder.with_name(f"archived-{folder.name}")
