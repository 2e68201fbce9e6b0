"""How a volume that only a pod can mount is read: while its app runs, in the stop, or never."""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.drivers import may_be_nfs
from migrator.model.findings import Code, Finding
from migrator.model.nodes import can_mount, provisions_on
from migrator.model.objects import Obj, dig, name_of
from migrator.model.plan import Volume
from migrator.model.storage import is_for_many_nodes, is_for_one_pod
from migrator.model.units import listed
from migrator.planning.view import View
from migrator.workloads.pods import claim_names_in, is_finished

NO_COMMON_NODE = Code("no-common-node", "error", "No node can mount both the old and the new PV.")
COPIED_IN_THE_STOP = Code(
    "copied-in-the-stop", "warning", "A volume can be copied only while its app is stopped."
)


def plan_reading(view: View, volume: Volume, storage_class: Obj) -> Iterator[Finding]:
    pv = view.snapshot.get(kinds.PV.ref(volume.pv)) or {}
    nodes = view.snapshot.all(kinds.NODE)
    with_the_old = [node for node in nodes if can_mount(node, pv)]
    with_both = {name_of(node) for node in with_the_old if provisions_on(storage_class, node)}
    if nodes and not with_both:
        where = listed(sorted(map(name_of, with_the_old)))
        yield NO_COMMON_NODE.at(
            volume.claim_ref,
            f"Its PV can be mounted only on {where}, where the class {volume.dest_class} makes no "
            "volumes."
            if where
            else "Its PV's nodeAffinity matches no node.",
            "Move it to a class that every node can mount first, and on from there."
            if where
            else f"Bring its node back, or set `{volume.claim}: skip` under claim-routes.",
        )
        return
    cause = None
    if is_for_one_pod(view.snapshot.get(volume.claim_ref)):
        cause = "It is ReadWriteOncePod"
    elif nodes and not is_for_many_nodes(pv) and (apart := _nodes_of(view, volume) - with_both):
        cause = f"It is in use on {min(apart)}, where {volume.dest_class} makes no volumes"
    if not cause:
        volume.last_pass = None if may_be_nfs(pv["spec"]) else "watched"
        return
    volume.last_pass = "copy-all"
    yield COPIED_IN_THE_STOP.at(
        volume.claim_ref,
        f"{cause}, so all its data is copied while the app is down. The estimate takes its "
        f"{volume.capacity} to be full.",
        "Book the window for that.",
    )


def _nodes_of(view: View, volume: Volume) -> set[str]:
    pods = (pod for user in view.consumers.of_claim(volume.claim or "") for pod in user.pods)
    using = (p for p in pods if volume.claim_ref.name in claim_names_in(p) and not is_finished(p))
    return set(filter(None, (dig(pod, "spec", "nodeName") for pod in using)))
