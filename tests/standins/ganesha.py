"""A STAND-IN for the provisioner of nfs-ganesha-server-and-external-provisioner v4.0.8.

Given a guest's address, it serves its volumes with the real Ganesha, on that node. Without one, its
"NFS server" is a line for each volume in the lab's table of exports. Either answers at the
Service's cluster IP. The backing claim must be bound to a hostPath PV under /srv.
"""

import itertools
import re
import shlex
import subprocess
import sys
import uuid
from functools import partial
from pathlib import Path

from tests.standins.provisioning import ADMIN, LAB_DIR, Container, Refusal, run_forever, serve

CAP_SYS_RESOURCE = 24
EXPORTS = LAB_DIR / "exports"
PORTS = {(port, kind) for port in (2049, 32803, 20048, 875, 111, 662) for kind in ("TCP", "UDP")}


# After upstream's pkg/server/server.go and pkg/volume/export.go, but with no grace period. Upstream
# adds an export through D-Bus, where this sends SIGHUP.
CORE = "NFS_Core_Param { MNT_Port = 20048; NLM_Port = 32803; fsid_device = false; }"
EXPORT = (
    "EXPORT {{ Export_Id = {id}; Path = {path}; Pseudo = {path}; Access_Type = RW; SecType = sys;"
    " Squash = no_root_squash; Filesystem_id = {id}.{id}; FSAL {{ Name = VFS; }} }}"
)
SERVE_ON_A_GUEST = """
if [ ! -e /run/ganesha.pid ]; then
  mkdir -p /export /run/ganesha /var/lib/nfs/ganesha
  modprobe loop; mke2fs -q -t ext4 {disk}.ext4 1G; mount -o loop {disk}.ext4 /export
  ip addr add {address}/32 dev lo
  echo {core} 'NFSV4 {{ Graceless = true; }}' >/export/vfs.conf
fi
mkdir -p {path}; echo {export} >>/export/vfs.conf
if [ -e /run/ganesha.pid ]; then kill -HUP "$(cat /run/ganesha.pid)"; else
  ganesha.nfsd -L /var/log/ganesha.log -p /run/ganesha.pid -f /export/vfs.conf >/dev/null 2>&1
fi
until showmount -e 127.0.0.1 2>/dev/null | grep -q {path}; do sleep 1; done
"""
IDENTITY = str(uuid.uuid4())


class TableOfExports:
    def __init__(self, disk):
        self._disk = LAB_DIR / Path(disk).relative_to("/")

    def run(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self._disk, check=True)

    def export(self, address, name):
        (self._disk / name).mkdir(exist_ok=True)
        with EXPORTS.open("a") as exports:
            print(address, f"/export/{name}", self._disk / name, file=exports)


class RealGanesha:
    _numbers = itertools.count(1)

    def __init__(self, disk):
        self._disk = disk

    def run(self, script):
        self._on_the_guest(f"cd /export; {script}")

    def export(self, address, name):
        path = f"/export/{name}"
        block = shlex.quote(EXPORT.format(id=next(self._numbers), path=path))
        words = {"disk": self._disk, "address": address, "core": shlex.quote(CORE)}
        self._on_the_guest(SERVE_ON_A_GUEST.format(path=path, export=block, **words))

    def _on_the_guest(self, script):
        subprocess.run(["ssh", sys.argv[1], f"set -e; {script}"], check=True)


def storage_of(server):
    claim_name = server.volume_at("/export")["persistentVolumeClaim"]["claimName"]
    claim = ADMIN.get("PersistentVolumeClaim", claim_name, server.namespace)
    path = ADMIN.get("PersistentVolume", claim["spec"]["volumeName"])["spec"]["hostPath"]["path"]
    return RealGanesha(path) if sys.argv[1:] else TableOfExports(path)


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
    address, storage, path = cluster_ip(server), storage_of(server), f"/export/{pv_name}"
    storage.export(address, pv_name)
    if settings.get("gid", "none") == "none":
        storage.run(f"chmod 2777 {pv_name}")
    else:
        storage.run(f"chgrp {int(settings['gid'])} {pv_name}; chmod 2071 {pv_name}")
    annotations = {
        "kubernetes.io/createdby": "nfs-dynamic-provisioner",
        "EXPORT_block": f"EXPORT {{ Path = {path}; }}",
        "Provisioner_Id": IDENTITY,
    }
    return annotations, {"nfs": {"server": address, "path": path}}


def delete_volume(server, pv):
    if pv["metadata"]["annotations"].get("Provisioner_Id") != IDENTITY:
        raise Refusal("another server made this volume")
    storage_of(server).run(f"rm -rf {pv['metadata']['name']}")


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
