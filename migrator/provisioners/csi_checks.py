"""Where csi-driver-nfs would behave otherwise than the legacy provisioner did."""

from collections.abc import Iterator, Sequence

from migrator.model.errors import UsageError
from migrator.model.findings import Code, Finding
from migrator.model.kinds import CSI_DRIVER, POD, PV
from migrator.model.objects import Obj, annotations_of, dig
from migrator.model.options import Options
from migrator.model.plan import Volume
from migrator.model.snapshot import Snapshot
from migrator.model.storage import NFS_CSI_DRIVER, is_for_many_nodes
from migrator.model.units import count
from migrator.provisioners.csi_releases import IMAGES, can_archive, release_for
from migrator.provisioners.destination import kept_on_delete
from migrator.routes import Does

RELEASE = "nfs-migrator-csi"
INSTALLED_IN = "nfs-migrator/installed-in"
"""On a CSIDriver that migrate made from its own manifests: the namespace of the driver's pods."""

FS_GROUP = Code(
    "csi-fs-group", "error", "CSI would rewrite a volume's groups and modes for fsGroup.", True
)
CANNOT_ARCHIVE = Code(
    "csi-cannot-archive", "error", "This CSI release deletes what was archived before.", True
)
NO_DRIVER = Code("csi-driver-missing", "warning", "--install none, and no CSIDriver is to be seen.")

DRIVER = CSI_DRIVER.ref(NFS_CSI_DRIVER)


def refuse_impossible_install(snapshot: Snapshot, options: Options) -> None:
    release = release_for(snapshot.identity.version)
    driver = snapshot.get(DRIVER)
    if options.install == "helm" and not release.archives:
        raise UsageError(
            f"The chart of csi-driver-nfs {release.chart_version}, the last for this cluster, "
            "either resets a volume's mode at every mount or makes new folders with mode 000.",
            "Use --install manifests.",
        )
    if not driver:
        return
    if options.ignore_fs_group and _applies_fs_group(driver):
        raise UsageError(
            f"{DRIVER} exists and applies fsGroup; --ignore-fs-group is for a new install.",
            "Leave the flag out. To change the driver, re-create the CSIDriver with "
            "`fsGroupPolicy: None`; that holds for every volume it serves.",
        )
    if options.install != "none" and not _is_same_install(driver, options):
        raise UsageError(
            f"{DRIVER} is installed already, in another way, and a cluster can hold only one.",
            "Add --install none to use it.",
        )


def check_driver(
    snapshot: Snapshot, options: Options, volumes: Sequence[Volume]
) -> Iterator[Finding]:
    if options.install == "none" and not snapshot.get(DRIVER):
        message = "It is not in the cluster, or not in the dump."
        yield NO_DRIVER.at(DRIVER, message, "Install the driver, or leave --install none out.")
    images = _driver_images(snapshot, options)
    too_old = next((image for image in images if not can_archive(image)), None)
    if too_old and (kept := kept_on_delete(volumes)):
        yield CANNOT_ARCHIVE.at(
            DRIVER,
            f"{too_old} cannot archive, so deleting a claim would destroy its files. Today they "
            f"are kept for {count(len(kept), 'volume')}, such as {kept[0].claim}.",
            "Use --to subdir, or driver v4.5 or later, which needs Kubernetes 1.21. "
            f"Or allow it with --accept {CANNOT_ARCHIVE.name}.",
        )


def check_fs_group(
    snapshot: Snapshot, options: Options, volumes: Sequence[Volume], pod_specs: dict[str, Obj]
) -> Iterator[Finding]:
    volumes = [volume for volume in volumes if not has_fs_group_today(snapshot, volume)]
    keeps_files = any(volume.does(Does.REPOINT) for volume in volumes)
    driver = snapshot.get(DRIVER)
    applies = _applies_fs_group(driver) if driver else not options.ignore_fs_group
    if not applies or not (keeps_files or any(volume.does(Does.COPY_DATA) for volume in volumes)):
        return
    files = "the only copy of its files" if keeps_files else "its copied files"
    disable = (
        "Re-create the CSIDriver with `fsGroupPolicy: None`"
        if driver or options.install == "none"
        else "Add --ignore-fs-group to install the driver with `fsGroupPolicy: None`"
    )
    for workload, spec in pod_specs.items():
        if (group := dig(spec, "securityContext", "fsGroup")) is not None:
            yield FS_GROUP.at(
                workload,
                f"Its pods get fsGroup {group}, which a plain NFS volume ignores. Under CSI the "
                f"kubelet gives {files} to that group and makes them group-writable.",
                f"{disable}, or allow the change with --accept {FS_GROUP.name}.",
            )


def has_fs_group_today(snapshot: Snapshot, volume: Volume) -> bool:
    """Whether the kubelet applies its pods' fsGroup to it already."""
    pv = snapshot.get(PV.ref(volume.pv))
    spec = dig(pv, "spec", default={})
    if not (csi := spec.get("csi")):
        return bool(spec) and not spec.keys() & {"nfs", "hostPath", "cephfs", "glusterfs"}
    driver = snapshot.get(DRIVER._replace(name=csi["driver"]))
    policy = dig(driver, "spec", "fsGroupPolicy", default="ReadWriteOnceWithFSType")
    is_a_disk = csi.get("fsType") and not is_for_many_nodes(pv)
    return policy == "File" or bool(policy == "ReadWriteOnceWithFSType" and is_a_disk)


def _applies_fs_group(driver: Obj) -> bool:
    # The default policy applies only to volumes with an fsType, which NFS volumes lack.
    return bool(dig(driver, "spec", "fsGroupPolicy") == "File")


def _is_same_install(driver: Obj, options: Options) -> bool:
    notes = annotations_of(driver)
    if _applies_fs_group(driver) == options.ignore_fs_group:
        return False
    if options.install == "manifests":
        return notes.get(INSTALLED_IN) == options.install_namespace
    release = (notes.get("meta.helm.sh/release-name"), notes.get("meta.helm.sh/release-namespace"))
    return release == (RELEASE, options.install_namespace)


def _driver_images(snapshot: Snapshot, options: Options) -> list[str]:
    release = release_for(snapshot.identity.version)
    if options.install != "none":
        # The class is written for the release, whatever --image puts in its place.
        return [f"csi-driver-nfs:{release.tags['driver']}", release.images(options)["driver"]]
    running = [container["image"] for container in driver_containers(snapshot)]
    return [*running, f"csi-driver-nfs:{release.tags['driver']}"]


def driver_containers(snapshot: Snapshot, beside: str = "driver") -> Iterator[Obj]:
    """Of the pods that also run the image `beside`."""
    for pod in snapshot.all(POD):
        containers = dig(pod, "spec", "containers", default=[])
        if any(_runs(container, beside) for container in containers):
            yield from (container for container in containers if _runs(container, "driver"))


def _runs(container: Obj, image: str) -> bool:
    return f"/{IMAGES[image][0]}:" in container.get("image", "")
