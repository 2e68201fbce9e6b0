"""The provisioners. Each serves while a Ready pod has its image, and as that pod's settings say."""

import posixpath
import shutil
from functools import partial

from tests.memory.kinds import CLAIM, PV, name, namespace, phase, uid
from tests.memory.node import NODE
from tests.standins import local
from tests.standins.serving import Container, Refusal, serve

CSI_DRIVER = "nfs.csi.k8s.io"
_TRUE = ("1", "t", "T", "true", "True", "TRUE")


def run_provisioners(store, disks):
    pods = store.list("Pod")
    plugins = Container.all(pods, "csi-node-driver-registrar")
    drivers = [{"name": CSI_DRIVER, "nodeID": NODE}] if plugins else []
    if store.get("CSINode", NODE)["spec"]["drivers"] != drivers:
        store.change(store.get("CSINode", NODE), spec={"drivers": drivers})
    if all(phase(obj) == "Bound" for kind in (PV, CLAIM) for obj in store.list(kind)):
        return
    serve(
        store, local.NAME, partial(local.provision, disks.path), partial(local.delete, disks.path)
    )
    for image, kind in _BY_IMAGE.items():
        for container in Container.all(pods, image):
            found = kind(store, disks, container)
            serve(store, found.name, found.provision, found.delete)


class Subdir:
    """v4.0.2, without `pathPattern`."""

    def __init__(self, store, disks, container):
        self._store, self.name = store, container.variable("PROVISIONER_NAME")
        self._server, self._path = map(container.variable, ("NFS_SERVER", "NFS_PATH"))
        source = container.volume_at("/persistentvolumes")
        self._root = disks.folder_of(_source_of(store, source, container.namespace))

    def provision(self, claim, parameters, _pv_name):
        assert "pathPattern" not in parameters, "only the lab's stand-in has pathPattern"
        folder = f"{namespace(claim)}-{name(claim)}-pvc-{uid(claim)}"
        _make(self._root / folder, 0o777)
        return {}, {"nfs": {"server": self._server, "path": posixpath.join(self._path, folder)}}

    def delete(self, pv):
        """The server and the parent folders are ignored."""
        folder = self._root / posixpath.basename(pv["spec"]["nfs"]["path"])
        if not folder.exists():
            return
        if not (found := self._store.get("StorageClass", pv["spec"].get("storageClassName"))):
            raise Refusal("storage class not found")
        _dispose_of(folder, self._action(found.get("parameters", {})))

    def _action(self, parameters):
        if parameters.get("onDelete") in ("delete", "retain"):
            return parameters["onDelete"]
        return "archive" if parameters.get("archiveOnDelete", "true") in _TRUE else "delete"


class Legacy(Subdir):
    """On Kubernetes 1.20 and later it provisions nothing, and still deletes."""

    def provision(self, _claim, _parameters, _pv_name):
        raise Refusal("selfLink was empty, can't make reference")

    def _action(self, parameters):
        return super()._action(parameters | {"onDelete": None})


class Csi:
    name = CSI_DRIVER

    def __init__(self, _store, disks, _container):
        self._disks = disks

    def provision(self, claim, parameters, pv_name):
        settings = {key.lower(): value for key, value in parameters.items()}
        folder = settings.get("subdir") or pv_name
        tokens = {"pvc.metadata.namespace": namespace(claim), "pvc.metadata.name": name(claim)}
        for token, value in (tokens | {"pv.metadata.name": pv_name}).items():
            folder = folder.replace(f"${{{token}}}", value)
        server, share, action = settings["server"], settings["share"], settings.get("ondelete")
        mode = int(settings.get("mountpermissions", "0"), 8) or 0o755
        _make(self._disks.mount(server, f"{share}/{folder}"), mode)
        handle = [server, share.strip("/"), folder, pv_name if settings.get("subdir") else ""]
        handle.append(action if action in ("retain", "archive") else "")
        key = next((key for key in parameters if key.lower() == "subdir"), "subdir")
        source = {"volumeHandle": "#".join(handle), "volumeAttributes": parameters | {key: folder}}
        return {}, {"csi": source | {"driver": CSI_DRIVER}}

    def delete(self, pv):
        """Only the handle counts. With an empty third field, the whole share goes."""
        fields = pv["spec"]["csi"]["volumeHandle"].split("#")
        if len(fields) >= 3:
            server, share, folder, _, action = [*fields, "", ""][:5]
            _dispose_of(self._disks.mount(server, f"/{share}/{folder}"), action or "delete")


class Ganesha:
    def __init__(self, store, disks, container):
        self._disks, self.name = disks, container.flag("provisioner")
        service = store.get("Service", container.variable("SERVICE_NAME"), container.namespace)
        self._address = service["spec"]["clusterIP"]
        backing = _source_of(store, container.volume_at("/export"), container.namespace)
        self._disk = backing["hostPath"]["path"]

    def provision(self, _claim, _parameters, pv_name):
        self._disks.add_export(f"/export/{pv_name}", f"{self._disk}/{pv_name}", self._address)
        _make(self._disks.path(f"{self._disk}/{pv_name}"), 0o777)
        notes = {"kubernetes.io/createdby": "nfs-dynamic-provisioner", "Provisioner_Id": "stand-in"}
        notes["EXPORT_block"] = f"EXPORT {{ Path = /export/{pv_name}; }}"
        return notes, {"nfs": {"server": self._address, "path": f"/export/{pv_name}"}}

    def delete(self, pv):
        _dispose_of(self._disks.path(f"{self._disk}/{name(pv)}"), "delete")


_BY_IMAGE = {
    "nfs-client-provisioner": Legacy,
    "nfs-subdir-external-provisioner": Subdir,
    "csi-provisioner": Csi,
    "nfs-provisioner": Ganesha,
}


def _source_of(store, volume, home):
    if "persistentVolumeClaim" not in volume:
        return volume
    claim = store.get(CLAIM, volume["persistentVolumeClaim"]["claimName"], home)
    return store.get(PV, claim["spec"]["volumeName"])["spec"]


def _make(folder, mode):
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(mode)


def _dispose_of(folder, action):
    if action == "archive" and folder.exists():
        folder.rename(folder.with_name(f"archived-{folder.name}"))
    elif action == "delete":
        shutil.rmtree(folder, ignore_errors=True)
