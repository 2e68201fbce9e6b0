"""What a volume of any driver says about where its files are."""

import re
from collections.abc import Iterable

from migrator.model.folders import Folder
from migrator.model.objects import Kind, Obj, dig
from migrator.model.storage import folder_of

_NEVER_NFS = re.compile(
    r"(ebs|s3|fsx)\.csi\.aws\.com|(disk|blob)\.csi\.azure\.com|(pd|gcsfuse)\.csi\.storage\.gke\.io"
    r"|(.+\.)?(rbd|cephfs)\.csi\.ceph\.com|driver\.longhorn\.io|(smb|iscsi|hostpath)\.csi\.k8s\.io"
    r"|cinder\.csi\.openstack\.org|csi\.hetzner\.cloud|dobs\.csi\.digitalocean\.com"
    r"|linodebs\.csi\.linode\.com|linstor\.csi\.linbit\.com|(local|zfs|cstor|jiva)\.csi\.openebs\.io"
    r"|io\.openebs\.csi-mayastor|topolvm\.(io|cybozu\.com)|directpv-min-io|csi\.juicefs\.com"
    r"|csi\.proxmox\.sinextra\.dev|rancher\.io/local-path|secrets-store\.csi\.k8s\.io"
)
TRIDENT_BACKENDS = tuple(
    Kind("trident.netapp.io", name) for name in ("TridentBackend", "TridentBackendConfig")
)
"""Where Trident keeps the address that its PVs lack."""
_OTHER_PROTOCOLS = {"block", "iscsi", "fc", "nvme", "nvmeof", "smb", "cifs", "zfs-local"}
_PROTOCOL_KEYS = ("protocol", "node_attach_driver", "accessprotocol", "type")


def _driver_of(source: Obj) -> Obj:
    return source.get("csi") or source.get("flexVolume") or {}


def _attributes_of(source: Obj) -> dict[str, str]:
    given = _driver_of(source).get("volumeAttributes") or _driver_of(source).get("options") or {}
    return {str(key).lower(): str(value) for key, value in given.items()}


def may_be_nfs(source: Obj) -> bool:
    """`source` is a PV's spec or a pod's volume. Kubernetes' own kinds say what they are."""
    if source.get("nfs"):
        return True
    driver, attributes = _driver_of(source), _attributes_of(source)
    protocols = {attributes.get(key, "").lower() for key in _PROTOCOL_KEYS}
    is_a_disk = source.get("volumeMode") == "Block" or "vSphere CNS Block Volume" in (
        attributes.values()
    )
    is_known = _NEVER_NFS.fullmatch(str(driver.get("driver")))
    return bool(driver) and not (is_known or is_a_disk or protocols & _OTHER_PROTOCOLS)


def nfs_folder_of(source: Obj) -> Folder | None:
    """Also for a driver whose volumes migrate does not move, if it names server and share."""
    if (folder := folder_of(source)) or not may_be_nfs(source):
        return folder
    attributes = _attributes_of(source)
    server, share = attributes.get("server"), attributes.get("share") or attributes.get("path")
    if not (server and share):
        return None
    subdir = attributes.get("subdir", "")
    return Folder.at(server, f"{share}/{subdir}", share if subdir else None)


def backend_servers(source: Obj, backends: Iterable[Obj]) -> dict[str, bool]:
    """Where Trident may keep the volume, each with whether that is sure."""
    own = _attributes_of(source).get("backenduuid")
    found: dict[str, bool] = {}
    for backend in backends if own and may_be_nfs(source) else ():
        settings = backend.get("spec") or dig(backend, "config", "ontap_config", default={})
        uuid = backend.get("backendUUID") or dig(backend, "status", "backendInfo", "backendUUID")
        if (address := settings.get("dataLIF")) and uuid in (own, None):
            found[str(address)] = found.get(str(address)) or uuid == own
    return found


def node_path_of(source: Obj) -> str | None:
    path = dig(source, "hostPath", "path") or dig(source, "local", "path")
    return path if isinstance(path, str) else None
