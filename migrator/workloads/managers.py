"""Controllers that would undo a stop: how each is recognised and paused."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from migrator.model.objects import (
    Kind,
    Obj,
    Ref,
    annotations_of,
    dig,
    labels_of,
    name_of,
    namespace_of,
    owner_ref,
    owners_of,
)
from migrator.model.snapshot import Snapshot
from migrator.workloads import argo, fleet
from migrator.workloads.operators import ELASTIC_KINDS

APPLICATION = Kind("argoproj.io", "Application")
APPLICATION_SET = Kind("argoproj.io", "ApplicationSet")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io", "Kustomization")
HELM_RELEASE = Kind("helm.toolkit.fluxcd.io", "HelmRelease")
FLEET_BUNDLE = Kind("fleet.cattle.io", "Bundle")
FLEET_REPO = Kind("fleet.cattle.io", "GitRepo")
FLEET_HELM_OP = Kind("fleet.cattle.io", "HelmOp")
FLUX = (KUSTOMIZATION, HELM_RELEASE)
GITOPS = (APPLICATION, APPLICATION_SET, *FLUX, FLEET_BUNDLE, FLEET_REPO, FLEET_HELM_OP)
_ARGO_SYNC = "argocd-controller"
ARGO_FIELD_MANAGERS = (_ARGO_SYNC, "argocd-application-controller")
_MAKERS_OF_BUNDLES = {
    "fleet.cattle.io/repo-name": FLEET_REPO,
    "fleet.cattle.io/fleet-helm-name": FLEET_HELM_OP,
}
_CHART_INSTANCE = "app.kubernetes.io/instance"
_TRACKING_KEYS = {
    *(argo.TRACKING_ID, argo.INSTANCE_LABEL, "argocd.argoproj.io/installation-id"),
    *(f"{kind.group}/{part}" for kind in FLUX for part in ("name", "namespace")),
    *(fleet.SET_ID, "objectset.rio.cattle.io/hash"),
    *("meta.helm.sh/release-name", "meta.helm.sh/release-namespace"),
}
PROMETHEUS_KINDS = tuple(
    Kind("monitoring.coreos.com", name)
    for name in ("Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler")
)


class Manager(NamedTuple):
    pause: Callable[[Obj], Obj]
    by_hand: str
    """How a person pauses it."""


def _stop_auto_sync(application: Obj) -> Obj:
    return (
        {"spec": {"syncPolicy": {"automated": None}}}
        if dig(application, "spec", "syncPolicy")
        else {}
    )


def _leave_sync_policy_alone(application_set: Obj) -> Obj:
    rule = {"jsonPointers": ["/spec/syncPolicy"]}
    rules = dig(application_set, "spec", "ignoreApplicationDifferences", default=[])
    return {"spec": {"ignoreApplicationDifferences": rules if rule in rules else [*rules, rule]}}


def _suspend(_manager: Obj) -> Obj:
    return {"spec": {"suspend": True}}


def _set_paused(_manager: Obj) -> Obj:
    return {"spec": {"paused": True}}


_UNMANAGED = "eck.k8s.elastic.co/managed"
_ELASTIC = Manager(
    lambda _resource: {"metadata": {"annotations": {_UNMANAGED: "false"}}},
    f"annotate {{name}} with {_UNMANAGED}=false",
)
_FLEET = Manager(
    _set_paused, "in Fleet's cluster, set spec.paused on the GitRepo or HelmOp of {name}"
)

MANAGERS: dict[Kind, Manager] = {
    APPLICATION: Manager(_stop_auto_sync, "argocd app set {name} --sync-policy none"),
    APPLICATION_SET: Manager(
        _leave_sync_policy_alone,
        "add /spec/syncPolicy to ignoreApplicationDifferences of ApplicationSet {name}",
    ),
    KUSTOMIZATION: Manager(_suspend, "flux suspend kustomization {name} -n {namespace}"),
    HELM_RELEASE: Manager(_suspend, "flux suspend helmrelease {name} -n {namespace}"),
    FLEET_BUNDLE: _FLEET,
    FLEET_REPO: _FLEET,
    FLEET_HELM_OP: _FLEET,
    **dict.fromkeys(PROMETHEUS_KINDS, Manager(_set_paused, "set spec.paused on {name}")),
    **dict.fromkeys(ELASTIC_KINDS, _ELASTIC),
}


def helm_release_of(obj: Obj) -> str | None:
    """`namespace/name` of the Helm release that made the object."""
    notes, labels = annotations_of(obj), labels_of(obj)
    if name := notes.get("meta.helm.sh/release-name"):
        return f"{notes.get('meta.helm.sh/release-namespace', namespace_of(obj))}/{name}"
    if labels.get("heritage") in ("Helm", "Tiller") and "release" in labels:
        return f"{namespace_of(obj)}/{labels['release']}"
    return None


def without_tracking(manifest: Obj, managers: list[str]) -> Obj:
    """As its author would write it. `managers` is what `ManagerIndex.describe` gave."""
    prefix = f"{APPLICATION.name}/"
    applications = [name.removeprefix(prefix) for name in managers if name.startswith(prefix)]
    spellings = {s for key in applications for s in (key.rpartition("/")[2], key.replace("/", "_"))}
    metadata = dict(manifest["metadata"])
    for part in ("labels", "annotations"):
        kept = {
            key: value
            for key, value in metadata.pop(part, {}).items()
            if key not in _TRACKING_KEYS and not (key == _CHART_INSTANCE and value in spellings)
        }
        metadata |= {part: kept} if kept else {}
    return manifest | {"metadata": metadata}


class ManagerIndex:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._applications: dict[str, list[Ref]] = {}
        self._listed_by: dict[Ref, list[Ref]] = {}
        for application in snapshot.all(APPLICATION):
            for listed in argo.resources_of(application):
                self._listed_by.setdefault(listed, []).append(Ref.of(application))
            name = name_of(application)
            for spelling in (name, f"{namespace_of(application)}_{name}"):
                self._applications.setdefault(spelling, []).append(Ref.of(application))
        self._bundles = {
            set_id: Ref.of(bundle)
            for bundle in snapshot.all(FLEET_BUNDLE)
            if namespace_of(bundle) == fleet.LOCAL_NAMESPACE
            for set_id in fleet.set_ids_of(name_of(bundle))
        }

    def above(self, obj: Obj) -> list[Ref]:
        """The object's managers and theirs, outermost first. Some may not be in the snapshot."""
        ordered: list[Ref] = []
        seen = {Ref.of(obj)}

        def climb(managed: Obj) -> None:
            for ref in self._directly_above(managed):
                if ref not in seen:
                    seen.add(ref)
                    if manager := self._snapshot.get(ref):
                        climb(manager)
                    ordered.append(ref)

        climb(obj)
        return ordered

    def describe(self, obj: Obj, *, and_theirs: bool = False) -> list[str]:
        """Whoever would rewrite or delete the object, Helm included."""
        release = helm_release_of(obj)
        managers = self.above(obj) if and_theirs else dict.fromkeys(self._directly_above(obj))
        return [*map(str, managers), *([f"Helm release {release.lstrip('/')}"] if release else [])]

    def syncing(self, obj: Obj) -> list[Ref]:
        """The GitOps objects that hold its manifest."""
        return [ref for ref in dict.fromkeys(self._directly_above(obj)) if ref.kind in GITOPS]

    def _directly_above(self, obj: Obj) -> Iterator[Ref]:
        for owner in owners_of(obj):
            if Kind.of(owner) in MANAGERS:
                yield owner_ref(obj, owner)
        labels = labels_of(obj)
        for kind in FLUX:
            if name := labels.get(f"{kind.group}/name"):
                yield kind.ref(name, labels.get(f"{kind.group}/namespace", namespace_of(obj)))
        yield from self._applications_of(obj) or _argo_elsewhere(obj)
        yield from self._fleet_above(obj)

    def _fleet_above(self, obj: Obj) -> Iterator[Ref]:
        for label, kind in _MAKERS_OF_BUNDLES.items() if Kind.of(obj) == FLEET_BUNDLE else ():
            if name := labels_of(obj).get(label):
                yield kind.ref(name, namespace_of(obj))
        set_id = annotations_of(obj).get(fleet.SET_ID, "")
        # Rancher's other tools set that annotation too, and use no Helm.
        if fleet.is_of_a_bundle(set_id) and helm_release_of(obj):
            yield self._bundles.get(set_id) or FLEET_BUNDLE.ref(
                fleet.bundle_name_in(set_id), fleet.LOCAL_NAMESPACE
            )

    def _applications_of(self, obj: Obj) -> list[Ref]:
        labels = labels_of(obj)
        tracking = annotations_of(obj).get(argo.TRACKING_ID, "").partition(":")[0]
        if name := tracking or labels.get(argo.INSTANCE_LABEL):
            return self._applications.get(name) or [APPLICATION.ref(name)]
        # Plain charts set this label too, so alone it means nothing.
        name = labels.get(_CHART_INSTANCE, "")
        if name and APPLICATION in self._snapshot.unreadable:
            return [APPLICATION.ref(name)]
        named, listing = self._applications.get(name, []), self._listed_by.get(Ref.of(obj), [])
        # An Application's status lists what it manages, even under a tracking label of its own.
        return [
            *(ref for ref in listing if ref in named or argo.deploys_here(self._snapshot.get(ref))),
            *(ref for ref in named if not dig(self._snapshot.get(ref), "status", "resources")),
        ]


def _argo_elsewhere(obj: Obj) -> list[Ref]:
    """Under label tracking, only the field manager gives away an Argo CD on another cluster."""
    writers = {entry.get("manager") for entry in dig(obj, "metadata", "managedFields", default=[])}
    # Every Application has its status from the controller, which an old Argo CD also syncs as.
    signs = (_ARGO_SYNC,) if Kind.of(obj) == APPLICATION else ARGO_FIELD_MANAGERS
    name = labels_of(obj).get(_CHART_INSTANCE, "unknown")
    return [APPLICATION.ref(name)] if writers.intersection(signs) else []
