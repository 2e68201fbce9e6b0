"""What the provisioners' STAND-INS share: claims become PVs, and Released PVs go."""

import re

from tests.lab.api import ApiError

PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


class Refusal(Exception):
    """What upstream would report in a warning event."""


class Container:
    """A container of a Ready pod."""

    def __init__(self, pod, spec):
        self.pod, self.spec = pod, spec
        self.namespace = pod["metadata"]["namespace"]

    @classmethod
    def all(cls, pods, repository):
        return [
            cls(pod, spec)
            for pod in pods
            if _is_ready(pod)
            for spec in pod["spec"]["containers"]
            if spec["image"].rpartition("/")[2].partition(":")[0] == repository
        ]

    def flag(self, name, default=None):
        pairs = (word.lstrip("-").partition("=") for word in self.spec.get("args", []))
        value = next((value for key, _, value in pairs if key == name), default)
        return value and re.sub(r"\$\((\w+)\)", lambda match: self.variable(match[1]), value)

    def variable(self, name):
        return next((v.get("value", "") for v in self.spec["env"] if v["name"] == name), None)

    def volume_at(self, path):
        [name] = [m["name"] for m in self.spec["volumeMounts"] if m["mountPath"] == path]
        return next(volume for volume in self.pod["spec"]["volumes"] if volume["name"] == name)


def serve(api, name, provision, delete):
    """`provision(claim, parameters, PV name)` gives a PV's annotations and its source."""
    pvs = {pv["metadata"]["name"]: pv for pv in api.list("PersistentVolume")}
    for claim in api.list("PersistentVolumeClaim"):
        notes = claim["metadata"].get("annotations", {})
        wanted = notes.get("volume.beta.kubernetes.io/storage-provisioner") == name
        pv_name = f"pvc-{claim['metadata']['uid']}"
        if wanted and not claim["spec"].get("volumeName") and pv_name not in pvs:
            try:
                _provision(api, name, claim, pv_name, provision)
            except Refusal as refusal:
                _warn(api, claim, "ProvisioningFailed", str(refusal))
    for pv in pvs.values():
        released = pv["status"]["phase"] == "Released" and "deletionTimestamp" not in pv["metadata"]
        driver = pv["spec"].get("csi", {}).get("driver")
        owner = pv["metadata"].get("annotations", {}).get(PROVISIONED_BY, driver)
        if released and owner == name and pv["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
            try:
                delete(pv)
                api.delete("PersistentVolume", pv["metadata"]["name"])
            except Refusal as refusal:
                _warn(api, pv, "VolumeFailedDelete", str(refusal))


def _provision(api, name, claim, pv_name, provision):
    metadata, spec = claim["metadata"], claim["spec"]
    beta_class = metadata["annotations"].get("volume.beta.kubernetes.io/storage-class")
    storage_class = api.get("StorageClass", beta_class or spec["storageClassName"])
    if not storage_class or storage_class["provisioner"] != name:
        return
    has_node = "volume.kubernetes.io/selected-node" in metadata["annotations"]
    if storage_class["volumeBindingMode"] == "WaitForFirstConsumer" and not has_node:
        return
    if spec.get("selector"):
        raise Refusal("claim selector is not supported")
    annotations, source = provision(claim, storage_class.get("parameters", {}), pv_name)
    shared = {
        "accessModes": spec["accessModes"],
        "capacity": spec["resources"]["requests"],
        "claimRef": _reference(claim),
        "mountOptions": storage_class.get("mountOptions"),
        "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
        "storageClassName": storage_class["metadata"]["name"],
    }
    metadata = {"name": pv_name, "annotations": annotations | {PROVISIONED_BY: name}}
    api.create(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata}
        | {"spec": shared | source}
    )


def _reference(obj):
    identity = {key: obj["metadata"].get(key) for key in ("namespace", "name", "uid")}
    return {"apiVersion": "v1", "kind": obj["kind"]} | identity


def _warn(api, obj, reason, message):
    name = f"{obj['metadata']['uid']}.{reason.lower()}"
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name, "namespace": obj["metadata"].get("namespace", "default")},
        "involvedObject": _reference(obj),
        "type": "Warning",
        "reason": reason,
        "message": message,
    }
    try:
        api.create(event)
    except ApiError as error:
        if error.status != 409:
            raise


def _is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]
