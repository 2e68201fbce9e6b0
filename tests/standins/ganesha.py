"""A STAND-IN for nfs-ganesha-server-and-external-provisioner v4.0.8.

Its "NFS server" is a line for each volume in the lab's table of exports, under the Service's
cluster IP. The backing claim must be bound to a hostPath PV under /srv.
"""

import re
import shutil
import uuid
from functools import partial
from pathlib import Path

from tests.standins.provisioning import ADMIN, LAB_DIR, Container, Refusal, run_forever, serve

CAP_SYS_RESOURCE = 24
EXPORTS = LAB_DIR / "exports"
PORTS = {(port, kind) for port in (2049, 32803, 20048, 875, 111, 662) for kind in ("TCP", "UDP")}


def backing_folder(server):
    claim_name = server.volume_at("/export")["persistentVolumeClaim"]["claimName"]
    claim = ADMIN.get("PersistentVolumeClaim", claim_name, server.namespace)
    path = ADMIN.get("PersistentVolume", claim["spec"]["volumeName"])["spec"]["hostPath"]["path"]
    return LAB_DIR / Path(path).relative_to("/")


def identity(disk):
    file = disk / "nfs-provisioner.identity"
    if not file.exists():
        file.write_text(str(uuid.uuid4()))
    return file.read_text()


def cluster_ip(server):
    name = server.variable("SERVICE_NAME")
    service = server.api.get("Service", name, server.namespace)
    endpoints = server.api.get("Endpoints", name, server.namespace) or {}
    for subset in endpoints.get("subsets", []):
        addresses = [address["ip"] for address in subset.get("addresses", [])]
        ports = {(port["port"], port["protocol"]) for port in subset["ports"]}
        if addresses == [server.pod["status"]["podIP"]] and ports == PORTS:
            return service["spec"]["clusterIP"]
    raise Refusal(f"service {name} must have these ports, and this pod as its one endpoint")


def create_volume(server, _claim, parameters, pv_name):
    settings = {key.lower(): value for key, value in parameters.items()}
    if unknown := set(settings) - {"gid", "rootsquash", "mountoptions"}:
        raise Refusal(f"invalid parameter: {min(unknown)!r}")
    address, disk, path = cluster_ip(server), backing_folder(server), f"/export/{pv_name}"
    (disk / pv_name).mkdir(exist_ok=True)
    if settings.get("gid", "none") == "none":
        (disk / pv_name).chmod(0o2777)
    else:
        shutil.chown(disk / pv_name, group=int(settings["gid"]))
        (disk / pv_name).chmod(0o2071)
    with EXPORTS.open("a") as exports:
        print(address, path, disk / pv_name, file=exports)
    annotations = {
        "kubernetes.io/createdby": "nfs-dynamic-provisioner",
        "EXPORT_block": f"EXPORT {{ Path = {path}; }}",
        "Provisioner_Id": identity(disk),
    }
    return annotations, {"nfs": {"server": address, "path": path}}


def delete_volume(server, pv):
    disk = backing_folder(server)
    if pv["metadata"]["annotations"].get("Provisioner_Id") != identity(disk):
        raise Refusal("another server made this volume")
    shutil.rmtree(disk / pv["metadata"]["name"], ignore_errors=True)


def ask_for_less():
    """Where the machine itself lacks SYS_RESOURCE, no container that asks for it can start."""
    bounding_set = re.search(r"CapBnd:\s*(\w+)", Path("/proc/self/status").read_text())[1]
    if int(bounding_set, 16) >> CAP_SYS_RESOURCE & 1:
        return
    for workload in ADMIN.list("Deployment"):
        pod, metadata = workload["spec"]["template"]["spec"], workload["metadata"]
        context = pod["containers"][0].get("securityContext", {})
        if "SYS_RESOURCE" in (added := context.get("capabilities", {}).get("add", [])):
            added.remove("SYS_RESOURCE")
            patch = {"spec": {"template": {"spec": pod}}}
            ADMIN.patch("Deployment", metadata["name"], patch, metadata["namespace"])


def step(pods):
    if not Container.all(pods, "nfs-provisioner"):
        ask_for_less()
    for server in Container.all(pods, "nfs-provisioner"):
        create, delete = partial(create_volume, server), partial(delete_volume, server)
        serve(server.api, server.flag("provisioner"), create, delete)


if __name__ == "__main__":
    run_forever(step)
