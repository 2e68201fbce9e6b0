"""Binds the claim of an app's twin to the data, or puts that claim back as it was."""

import copy

from migrator.migration.bindings.claim import ClaimBinding, Pv, names_pv
from migrator.migration.context import AppMove, Site
from migrator.migration.live.drift import assess_now
from migrator.migration.prepare.install import ensure_namespace
from migrator.migration.storage.claims import for_pv
from migrator.migration.storage.creating import create_within_the_quota
from migrator.migration.storage.retention import retain
from migrator.model.kinds import PV
from migrator.model.objects import Obj, annotations_of, dig, labels_of, manifest_of, uid_of
from migrator.model.plan import Volume
from migrator.planning.classes import LAST_APPLIED
from migrator.planning.view import View
from migrator.state.records import Side
from migrator.workloads.managers import without_tracking
from migrator.workloads.pods import claim_prefixes_in

_HELM_RELEASE, _HELM_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"


class TwinBinding(ClaimBinding):
    """The old app's claim stays as it is, unless the twin takes its very PV."""

    def __init__(self, move: AppMove, volume: Volume) -> None:
        super().__init__(move, volume)
        self.ref, self._key = volume.claim_on("new"), volume.twin_claim

    def is_on(self, side: Side) -> bool:
        has_the_data = names_pv(
            self.cluster.get(self.ref), self._move.pv_on("new", self._volume)[0]
        )
        return has_the_data == (side == "new")

    def point_at(self, side: Side) -> None:
        move, volume = self._move, self._volume
        record, new = move.replacement(volume), Pv(*move.pv_on("new", volume))
        assert record.twins_claim, "it is recorded when the twin is stopped"
        if side == "new":
            if new.name == volume.pv:
                self._remove_old_claim()
            self._bind(new, record.twins_claim)
            return
        was = dig(record.twins_claim, "spec", "volumeName")
        if was != new.name:
            self._put_back(new, record.twins_claim if record.twin_had_claim else None)
        if new.name == volume.pv:
            old = move.site("old")
            ClaimBinding(old, volume.as_seen_on("old")).point_at("old")

    def _remove_old_claim(self) -> None:
        old = self._move.site("old")
        ClaimBinding(old, self._volume.as_seen_on("old")).let_go_of(self._volume.pv)

    def _bind(self, target: Pv, manifest: Obj) -> None:
        live = self.cluster.get(self.ref)
        if not names_pv(live, target.name):
            if live:
                self._set_aside(live, target)
            self._reserve(target, None)
            create_within_the_quota(self.cluster, self._move.waiter, for_pv(manifest, target.name))
        self._wait_until_bound(target)

    def _set_aside(self, live: Obj, target: Pv) -> None:
        """Whatever the claim holds stays on its PV."""
        pv = self.cluster.get(PV.ref(dig(live, "spec", "volumeName") or "-"))
        if pv:
            retain(self._move.run, live["spec"]["volumeName"], uid_of(pv))
        if pv and live["spec"]["volumeName"] not in (
            target.name,
            self._move.replacement(self._volume).pv,
        ):
            self._move.note(
                f"What {self._key} held stays on the PV {live['spec']['volumeName']}, set to Retain"
            )
        self.cluster.delete(self.ref, uid_of(live))
        self._wait_until_gone(live)

    def _put_back(self, new: Pv, manifest: Obj | None) -> None:
        self.let_go_of(new.name)
        self._park(new)
        if manifest is None:
            return
        if pv := self.cluster.get(PV.ref(dig(manifest, "spec", "volumeName") or "-")):
            self._bind(Pv(manifest["spec"]["volumeName"], uid_of(pv)), manifest)
        else:
            create_within_the_quota(self.cluster, self._move.waiter, for_pv(manifest, None))


def is_made_again(site: AppMove, volume: Volume) -> bool:
    """Whether the move deletes and creates this site's claim."""
    is_twins = isinstance(site, Site) and site.side == "new"
    return volume.given_pv == volume.pv or (is_twins and not volume.given_pv)


def record_claims(move: AppMove) -> None:
    """With the twin stopped, and not yet on the data."""
    twin = move.site("new")
    for name in twin.app.namespaces:
        ensure_namespace(twin.cluster, name, {})
    for volume in move.rebound:
        live, record = twin.cluster.get(volume.claim_on("new")), move.replacement(volume)
        if live:
            move.update_replacement(volume, twins_claim=manifest_of(live), twin_had_claim=True)
        elif not record.twins_claim:
            wanted = _from_template(assess_now(twin).view, volume) or _like_the_old(move, volume)
            move.update_replacement(volume, twins_claim=wanted)


def _from_template(view: View, volume: Volume) -> Obj | None:
    """As its StatefulSet would make it."""
    key, ref = volume.twin_claim or "", volume.claim_on("new")
    for owner in (member for user in view.consumers.of_claim(key) for member in user.members):
        if template := claim_prefixes_in(owner).get(key.rpartition("-")[0]):
            labels = labels_of(template) | dig(owner, "spec", "selector", "matchLabels", default={})
            marks = {"labels": labels, "annotations": annotations_of(template)}
            metadata = marks | {"name": ref.name, "namespace": ref.namespace}
            return {
                "apiVersion": "v1",
                "kind": ref.kind.name,
                "metadata": metadata,
                "spec": template["spec"],
            }
    return None


def _like_the_old(move: AppMove, volume: Volume) -> Obj:
    """Helm takes over only what bears its marks. A GitOps controller might prune what bears its."""
    old, namespace = (
        move.run.old.cluster.require(volume.claim_ref),
        volume.claim_on("new").namespace,
    )
    managers = move.run.old.view().holds.managers.describe(old)
    claim = copy.deepcopy(without_tracking(manifest_of(old), managers))
    claim["metadata"].pop("ownerReferences", None)
    notes = {key: value for key, value in annotations_of(claim).items() if key != LAST_APPLIED}
    if release := annotations_of(old).get(_HELM_RELEASE):
        notes |= {_HELM_RELEASE: release, _HELM_NAMESPACE: namespace}
    claim["metadata"] |= {"namespace": namespace, "annotations": notes}
    for field in ("volumeName", "dataSource", "dataSourceRef"):
        claim["spec"].pop(field, None)
    if move.plan.options.class_for(volume.claim) or move.plan.options.dest_class:
        claim["spec"]["storageClassName"] = volume.dest_class
    return claim
