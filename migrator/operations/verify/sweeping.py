"""Removes all that this `verify`, or one that was killed, has made.

A PV goes only after its folder, so that whatever a crash leaves can be found again.
"""

import posixpath
import time
from collections.abc import Iterable
from contextlib import suppress

from migrator.cluster.client import Cluster
from migrator.diagnosis.observed import ASKED_OF
from migrator.migration.storage import removal
from migrator.migration.storage.removal import remove, set_policy_unless_gone, wait_until_gone
from migrator.model import kinds
from migrator.model.errors import WaitTimeoutError
from migrator.model.folders import Folder
from migrator.model.objects import Obj, Ref, annotations_of, dig, phase_of, uid_of
from migrator.model.parallel import each
from migrator.model.storage import class_of
from migrator.model.waiting import Waiter
from migrator.operations.verify import objects
from migrator.operations.verify.bench import Bench

_MOMENT = 3.0
_PATIENCE = 30.0


def leftovers(cluster: Cluster) -> list[Obj]:
    labelled = (kinds.POD, kinds.PVC, kinds.STORAGE_CLASS)
    found = [obj for kind in labelled for obj in cluster.items(kind, labels=objects.SELECTOR)]
    return found + _test_pvs(cluster)


def _test_pvs(cluster: Cluster) -> list[Obj]:
    return list(filter(objects.is_of_a_test_claim, cluster.items(kinds.PV)))


def sweep(bench: Bench, exports: Iterable[Folder]) -> None:
    """`exports` are searched for test folders even if no PV is left to name one."""
    cluster, waiter = bench.cluster, bench.waiter.uninterruptible()
    removal.sweep(cluster, kinds.POD, objects.SELECTOR, waiter)
    _let_provisioning_end(cluster, waiter)
    held = _hold(bench)
    removal.sweep(cluster, kinds.PVC, objects.SELECTOR, waiter)
    # A volume may have been made while its claim was being deleted.
    pvs = list((held | _hold(bench)).values())
    own = [pv for pv in pvs if not objects.why_not_its_own(bench.view, pv)]
    folders = {uid_of(pv): objects.folder_on_export(bench.view, pv) for pv in own}
    _remove_folders(bench, [(pv, folder) for pv in own if (folder := folders[uid_of(pv)])], exports)

    def remove_pv(pv: Obj) -> None:
        ref, uid = Ref.of(pv), uid_of(pv)
        if uid in folders and not folders[uid]:
            # Only its provisioner can remove what is behind it.
            _set_policy(cluster, pv, "Delete")
            wait_until_gone(cluster, waiter, ref, uid)
        elif objects.was_made_for_its_claim(pv):
            remove(cluster, waiter, ref, uid)
        else:
            text = f"{ref} was taken by a test claim. It is untouched, but now Retain and Released."
            bench.reporter.warn("", text)

    each(remove_pv, pvs)
    removal.sweep(cluster, kinds.STORAGE_CLASS, objects.SELECTOR, waiter)


def _let_provisioning_end(cluster: Cluster, waiter: Waiter) -> None:
    """A claim deleted in mid-provisioning could leave a folder behind after the sweep."""
    began = time.monotonic()

    def obstacle() -> str | None:
        claims = list(cluster.items(kinds.PVC, labels=objects.SELECTOR))
        working = {class_of(claim) for claim in claims if phase_of(claim) == "Bound"}
        is_early = time.monotonic() - began < _MOMENT
        for claim in claims:
            is_asked_for = ASKED_OF in annotations_of(claim) and class_of(claim) in working
            if phase_of(claim) == "Pending" and (is_early or is_asked_for):
                return f"{Ref.of(claim)} is being provisioned"
        return None

    with suppress(WaitTimeoutError):
        waiter.at_most(_PATIENCE).until("the test claims", obstacle, "")


def _hold(bench: Bench) -> dict[str, Obj]:
    """Sets each PV whose claim is still to be deleted to Retain: then no provisioner acts on it."""
    pvs = _test_pvs(bench.cluster)
    for pv in pvs:
        is_delete = dig(pv, "spec", "persistentVolumeReclaimPolicy") != "Retain"
        if is_delete and phase_of(pv) != "Released":
            _set_policy(bench.cluster, pv, "Retain")
        elif is_delete:
            _let_reclaiming_end(bench, pv)
    return {uid_of(pv): pv for pv in pvs}


def _let_reclaiming_end(bench: Bench, pv: Obj) -> None:
    """Its provisioner may be archiving the folder at this moment."""
    waiter = bench.waiter.uninterruptible().at_most(_PATIENCE)
    try:
        wait_until_gone(bench.cluster, waiter, Ref.of(pv), uid_of(pv))
    except WaitTimeoutError:
        _set_policy(bench.cluster, pv, "Retain")


def _set_policy(cluster: Cluster, pv: Obj, policy: str) -> None:
    set_policy_unless_gone(cluster, Ref.of(pv), uid_of(pv), policy)


def _remove_folders(
    bench: Bench, volumes: list[tuple[Obj, Folder]], exports: Iterable[Folder]
) -> None:
    known = {folder for _, folder in volumes}
    for pv, folder in volumes:
        sibling = annotations_of(pv).get(objects.SIBLING_ANNOTATION)
        if sibling and posixpath.dirname(sibling) == posixpath.dirname(folder.path):
            known.add(folder._replace(path=sibling))
    known |= set(map(objects.archive_of, known))
    doomed = {folder for folder in known if "/" in folder.relative}
    for export in {*exports, *(folder.root for folder in known)}:
        doomed |= {
            child
            for child in bench.mover.listing(export).folders
            if child in known or objects.TEST_CLAIM.search(child.relative)
        }
    each(bench.mover.remove_folder, sorted(doomed), workers=4)
