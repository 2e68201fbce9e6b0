"""Builds what the legacy provisioner leaves in a cluster: its install, volumes and claims."""

from dataclasses import dataclass, replace
from pathlib import Path

from tests.lab.images import BUSYBOX_IMAGE
from tests.lab.servers import FIRST_SERVER, GUEST_SERVER, OLD_EXPORT
from tests.lab.standins.provisioners import LEGACY_IMAGE

LEGACY_PROVISIONER = "fuseim.pri/ifs"
LEGACY_CLASS = "managed-nfs-storage"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class LegacyInstall:
    provisioner: str = LEGACY_PROVISIONER
    class_name: str = LEGACY_CLASS
    server: str = FIRST_SERVER
    export: str = OLD_EXPORT
    reclaim_policy: str = "Delete"
    mount_options: tuple[str, ...] = ()


DEFAULT_INSTALL = LegacyInstall()


@dataclass(frozen=True)
class Volume:
    namespace: str
    claim: str
    claim_uid: str
    pv: str
    nfs_path: str
    folder: Path | None  # as seen from outside the lab


def manifest(api_version, kind, name, namespace=None, *, metadata=None, **body):
    scope = {"namespace": namespace} if namespace else {}
    metadata = {"name": name} | scope | (metadata or {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | body


def ensure_namespace(lab, name):
    if not lab.api.get("Namespace", name):
        lab.api.apply(manifest("v1", "Namespace", name))


def legacy_install(
    lab,
    *,
    name="nfs-client-provisioner",
    namespace="default",
    image=LEGACY_IMAGE,
    archive_on_delete="false",
    default=False,
    running=True,
    wait=True,
    **settings,
):
    """The stand-in's Deployment, RBAC and class. `settings` are the fields of LegacyInstall.

    `running=False` leaves the Deployment at zero replicas, which is quicker.
    `archive_on_delete=None` leaves the parameter out.
    """
    install = LegacyInstall(**settings)
    ensure_namespace(lab, namespace)
    if install.server != GUEST_SERVER:
        export = lab.path(lab.servers.disk_path(install.server, install.export))
        export.mkdir(parents=True, exist_ok=True)
    for item in _rbac(name, namespace):
        lab.api.create(item)
    lab.api.create(_storage_class(install, archive_on_delete, default))
    lab.api.create(_provisioner_deployment(install, name, namespace, image, int(running)))
    if wait:
        wait_ready(lab, "Deployment", namespace, name)
    return install


def legacy_volume(lab, namespace, claim, *, install=DEFAULT_INSTALL, files=None, **claim_options):
    """A folder, its PV and a Bound claim. `claim_options` are those of `pending_claim`."""
    volume = bound_claim(lab, namespace, claim, install=install, **claim_options)
    folder = lab.path(lab.servers.disk_path(install.server, volume.nfs_path), install.server)
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return replace(volume, folder=folder)


def bound_claim(lab, namespace, claim, *, install=DEFAULT_INSTALL, **claim_options):
    """A legacy volume's PV and claim, without its folder."""
    created = pending_claim(lab, namespace, claim, install=install, **claim_options)
    uid = created["metadata"]["uid"]
    pv = f"pvc-{uid}"
    nfs_path = f"{install.export.rstrip('/')}/{namespace}-{claim}-{pv}"
    lab.api.create(_persistent_volume(install, created, pv, nfs_path))
    wait_bound(lab, namespace, claim)
    return Volume(namespace, claim, uid, pv, nfs_path, None)


def pending_claim(
    lab,
    namespace,
    claim,
    *,
    install=DEFAULT_INSTALL,
    size="1Gi",
    access_modes=("ReadWriteMany",),
    labels=None,
    annotations=None,
    beta_class=False,
):
    """A claim that nothing serves. With `beta_class` only the old annotation names its class."""
    ensure_namespace(lab, namespace)
    spec = {"accessModes": access_modes, "resources": {"requests": {"storage": size}}}
    annotations = {"volume.beta.kubernetes.io/storage-provisioner": install.provisioner} | (
        annotations or {}
    )
    if beta_class:
        annotations[BETA_CLASS] = install.class_name
    else:
        spec["storageClassName"] = install.class_name
    metadata = {"labels": labels, "annotations": annotations}
    return lab.api.create(
        manifest("v1", "PersistentVolumeClaim", claim, namespace, metadata=metadata, spec=spec)
    )


def idle_pod(claim):
    """A pod spec that mounts the claim and only sleeps."""
    mounts = [{"name": "held", "mountPath": "/data"}]
    return {
        "containers": [{"name": "idle", "image": BUSYBOX_IMAGE, "volumeMounts": mounts}],
        "volumes": [{"name": "held", "persistentVolumeClaim": {"claimName": claim}}],
    }


def wait_bound(lab, namespace, claim):
    def bound():
        found = lab.api.get("PersistentVolumeClaim", claim, namespace)
        return found and found["status"]["phase"] == "Bound" and found

    return lab.wait(f"claim {namespace}/{claim} to be Bound", bound)


def wait_ready(lab, kind, namespace, name):
    """Waits until a Deployment or StatefulSet has just the Ready pods that it asks for."""

    def ready():
        found = lab.api.get(kind, name, namespace)
        status, wanted = found["status"], found["spec"]["replicas"]
        current = status.get("observedGeneration") == found["metadata"]["generation"]
        counts = {status.get("replicas", 0), status.get("readyReplicas", 0)}
        return current and counts == {wanted} and found

    return lab.wait(f"{kind} {namespace}/{name} to be ready", ready, 120)


def pv_of(lab, namespace, claim):
    name = lab.api.get("PersistentVolumeClaim", claim, namespace)["spec"]["volumeName"]
    return lab.api.get("PersistentVolume", name)


def folder_of(lab, namespace, claim):
    """The folder that a claim is bound to right now, as seen from outside the lab."""
    spec = pv_of(lab, namespace, claim)["spec"]
    if on_a_node := spec.get("local") or spec.get("hostPath"):
        return lab.path(on_a_node["path"])
    if "csi" in spec:
        attributes = {key.lower(): value for key, value in spec["csi"]["volumeAttributes"].items()}
        server, path = attributes["server"], f"{attributes['share']}/{attributes.get('subdir', '')}"
    else:
        server, path = spec["nfs"]["server"], spec["nfs"]["path"]
    return lab.path(lab.servers.disk_path(server, path), server)


def _persistent_volume(install, claim, name, nfs_path):
    identity = ("namespace", "name", "uid", "resourceVersion")
    reference = {key: claim["metadata"][key] for key in identity}
    spec = {
        "accessModes": claim["spec"]["accessModes"],
        "capacity": claim["spec"]["resources"]["requests"],
        "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | reference,
        "mountOptions": install.mount_options,
        "nfs": {"server": install.server, "path": nfs_path},
        "persistentVolumeReclaimPolicy": install.reclaim_policy,
        "storageClassName": install.class_name,
    }
    metadata = {"annotations": {"pv.kubernetes.io/provisioned-by": install.provisioner}}
    return manifest("v1", "PersistentVolume", name, metadata=metadata, spec=spec)


def _storage_class(install, archive_on_delete, default):
    annotations = {"storageclass.kubernetes.io/is-default-class": "true"} if default else {}
    archiving = {"archiveOnDelete": str(archive_on_delete).lower()}
    return manifest(
        "storage.k8s.io/v1",
        "StorageClass",
        install.class_name,
        metadata={"annotations": annotations},
        provisioner=install.provisioner,
        parameters={} if archive_on_delete is None else archiving,
        reclaimPolicy=install.reclaim_policy,
        mountOptions=install.mount_options,
    )


def _rbac(name, namespace):
    def rule(resource, verbs, group=""):
        return {"apiGroups": [group], "resources": [resource], "verbs": verbs.split()}

    def role_and_binding(kind, role, binding, scope, rules):
        yield manifest(f"{RBAC}/v1", kind, role, scope, rules=rules)
        yield manifest(
            f"{RBAC}/v1",
            f"{kind}Binding",
            binding,
            scope,
            roleRef={"apiGroup": RBAC, "kind": kind, "name": role},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        )

    provisioning = [
        rule("persistentvolumes", "get list watch create delete"),
        rule("persistentvolumeclaims", "get list watch update"),
        rule("storageclasses", "get list watch", "storage.k8s.io"),
        rule("events", "create update patch"),
    ]
    locking = [rule("endpoints", "get list watch create update patch")]
    lock_role = f"leader-locking-{name}"
    yield manifest("v1", "ServiceAccount", name, namespace)
    yield from role_and_binding("ClusterRole", f"{name}-runner", f"run-{name}", None, provisioning)
    yield from role_and_binding("Role", lock_role, lock_role, namespace, locking)


def _provisioner_deployment(install, name, namespace, image, replicas):
    settings = {
        "PROVISIONER_NAME": install.provisioner,
        "NFS_SERVER": install.server,
        "NFS_PATH": install.export,
    }
    container = {
        "name": "nfs-client-provisioner",
        "image": image,
        "env": [{"name": key, "value": value} for key, value in settings.items()],
        "volumeMounts": [{"name": "nfs-client-root", "mountPath": "/persistentvolumes"}],
    }
    root = {"name": "nfs-client-root", "nfs": {"server": install.server, "path": install.export}}
    labels = {"labels": {"app": name}}
    pod = {"serviceAccountName": name, "containers": [container], "volumes": [root]}
    spec = {
        "replicas": replicas,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": labels, "spec": pod},
    }
    return manifest("apps/v1", "Deployment", name, namespace, metadata=labels, spec=spec)
