"""Checks the new provisioner, and the way to the files, before anything relies on them."""

from migrator.migration import scratch
from migrator.migration.context import Run
from migrator.migration.prepare.install import ensure_namespace
from migrator.migration.storage import provisioning
from migrator.migration.storage.removal import wait_until_gone
from migrator.model import kinds
from migrator.model.errors import BlockedError, MigrateError
from migrator.model.folders import Folder, is_within
from migrator.model.locations import Location
from migrator.model.objects import (
    Kind,
    dig,
    has_condition,
    is_terminating,
    name_of,
    namespace_of,
    uid_of,
)
from migrator.model.plan import Install
from migrator.routes import Does
from migrator.workloads.pods import claim_names_in

_CSI_NODE = Kind("storage.k8s.io", "CSINode")


def check_provisioner(run: Run, install: Install) -> None:
    """A provisioner's pod has no probes, so only a claim shows that it works."""
    ensure_namespace(run.cluster, install.namespace, run.destination.namespace_labels())
    claim = scratch.claim_for_testing(run, install)
    leftover = run.cluster.get(claim)
    if leftover and is_terminating(leftover):
        wait_until_gone(run.cluster, run.waiter, claim, uid_of(leftover))
    storage_class = provisioning.ensure_staging_class(run, install, "delete")
    labels = provisioning.scratch_labels(run, "test")
    provisioning.make_test_claim(run.cluster, claim, labels, storage_class, is_shared=True)
    pv = provisioning.wait_for_volume(run, run.waiter, claim, install)
    folder = provisioning.own_folder(run, install, pv)
    if any(v.install == install.name and v.does(Does.COPY_DATA) for v in run.plan.volumes):
        provisioning.require_empty(run.mover, [folder])
    scratch.remove_test_claim(run, install)
    _require_the_same_export(run, install, folder)
    if driver := dig(pv, "spec", "csi", "driver"):
        _wait_for_node_plugins(run, driver)
    run.store.update_run(proven=[*run.store.run().proven, install.name])


def _require_the_same_export(run: Run, install: Install, made: Location) -> None:
    """A provisioner reclaims a folder by its name, on whatever export it has mounted."""
    its_own = (v for v in run.plan.volumes if v.install == install.name and not v.new_folder)
    in_place = any(volume.does(Does.KEEP_FILES) for volume in its_own)
    is_there = (
        isinstance(made, Folder)
        and made.server == install.server
        and is_within(made.path, install.path)
    )
    if in_place and not is_there:
        raise BlockedError(
            f"{install.provisioner} made its test volume at {made}, so it does not serve "
            f"{install.root} and could not reclaim the volumes there.",
            "Plan again with its export in --nfs-server and --nfs-path, and --route auto.",
        )


def _wait_for_node_plugins(run: Run, driver: str) -> None:
    """A claim tests only the controller. A node without the plugin fails in the window."""
    if not run.cluster.may("list", _CSI_NODE):
        run.warn("prepare", f"This login may not list CSINodes, so {driver} was not checked there.")
        return
    claims = {volume.claim for volume in run.plan.volumes if volume.does(Does.REBIND)}
    snapshot = run.view().snapshot
    ready = {name_of(node) for node in snapshot.all(kinds.NODE) if has_condition(node, "Ready")}
    needed = ready & {
        dig(pod, "spec", "nodeName")
        for pod in snapshot.all(kinds.POD)
        if any(f"{namespace_of(pod)}/{name}" in claims for name in claim_names_in(pod))
    }

    def obstacle() -> str | None:
        registered = {
            name_of(node)
            for node in run.cluster.items(_CSI_NODE)
            if any(entry["name"] == driver for entry in dig(node, "spec", "drivers", default=[]))
        }
        if lacking := sorted(needed - registered):
            return f"the kubelet of {', '.join(lacking[:5])} does not know it"
        return None if registered else "no kubelet knows it"

    run.waiter.until(
        f"the nodes to register {driver}",
        obstacle,
        "Read the log of the driver's pod on that node, and check the kubelet's folder in it.",
    )


def check_path_map(run: Run) -> None:
    """A wrong map could name a stale copy of the data. NFS shows the disk's inode numbers."""
    samples = list(
        {v.folder.root: v.folder for v in run.plan.on_nfs if v.does(Does.COPY_DATA)}.values()
    )
    over_ssh, mounted = run.mover.inspect(samples), run.mounts.inspect(samples)
    for folder in samples:
        if mounted[folder].inode is None:
            raise MigrateError(
                f"Cannot check --path-map: {folder} does not mount in a pod "
                f"({mounted[folder].problem}).",
                "Fix the mount. If the mover's image cannot be pulled, pass --image mover=REF.",
            )
        if mounted[folder].inode != over_ssh[folder].inode:
            raise MigrateError(
                f"--path-map is wrong: pods that mount {folder} see another folder than SSH does.",
                "Look the export's real path up on the server (`exportfs -v`) and pass that.",
            )
    run.store.update_run(proven=[*run.store.run().proven, path_map_key(run)])


def path_map_key(run: Run) -> str:
    return f"path-map {' '.join(run.options.path_map)}"
