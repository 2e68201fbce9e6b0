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
from migrator.workloads.operators import ELASTIC_KINDS

APPLICATION = Kind("argoproj.io", "Application")
APPLICATION_SET = Kind("argoproj.io", "ApplicationSet")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io", "Kustomization")
HELM_RELEASE = Kind("helm.toolkit.fluxcd.io", "HelmRelease")
FLEET_BUNDLE = Kind("fleet.cattle.io", "Bundle")
FLEET_REPO = Kind("fleet.cattle.io", "GitRepo")
GITOPS = (APPLICATION, APPLICATION_SET, KUSTOMIZATION, HELM_RELEASE, FLEET_BUNDLE, FLEET_REPO)
ARGO_FIELD_MANAGERS = ("argocd-controller", "argocd-application-controller")
# The bundles in other namespaces are for other clusters.
_FLEET_NAMESPACE = "fleet-local"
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
_FLEET = Manager(_set_paused, "in Fleet's cluster, set spec.paused on the GitRepo of {name}")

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


class ManagerIndex:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._applications: dict[str, list[Ref]] = {}
        self._listed_by: dict[Ref, list[Ref]] = {}
        for application in snapshot.all(APPLICATION):
            for listed in _resources_of(application):
                self._listed_by.setdefault(listed, []).append(Ref.of(application))
            name = name_of(application)
            for spelling in (name, f"{namespace_of(application)}_{name}"):
                self._applications.setdefault(spelling, []).append(Ref.of(application))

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

    def describe(self, obj: Obj) -> list[str]:
        """Whoever would rewrite or delete the object, Helm included."""
        release = helm_release_of(obj)
        managers = [str(ref) for ref in dict.fromkeys(self._directly_above(obj))]
        return managers + ([f"Helm release {release.lstrip('/')}"] if release else [])

    def _directly_above(self, obj: Obj) -> Iterator[Ref]:
        for owner in owners_of(obj):
            if Kind.of(owner) in MANAGERS:
                yield owner_ref(obj, owner)
        labels = labels_of(obj)
        for kind in (KUSTOMIZATION, HELM_RELEASE):
            if name := labels.get(f"{kind.group}/name"):
                yield kind.ref(name, labels.get(f"{kind.group}/namespace", namespace_of(obj)))
        yield from self._applications_of(obj) or _argo_elsewhere(obj)
        yield from _fleet_above(obj)

    def _applications_of(self, obj: Obj) -> list[Ref]:
        labels = labels_of(obj)
        tracking = annotations_of(obj).get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
        if name := tracking or labels.get("argocd.argoproj.io/instance"):
            return self._applications.get(name) or [APPLICATION.ref(name)]
        # Plain charts set this label too, so alone it means nothing.
        name = labels.get("app.kubernetes.io/instance", "")
        if name and APPLICATION in self._snapshot.unreadable:
            return [APPLICATION.ref(name)]
        named, listing = self._applications.get(name, []), self._listed_by.get(Ref.of(obj), [])
        # An Application's status lists what it manages, even under a tracking label of its own.
        return [
            *(ref for ref in listing if ref in named or _deploys_here(self._snapshot.get(ref))),
            *(ref for ref in named if not dig(self._snapshot.get(ref), "status", "resources")),
        ]


def _argo_elsewhere(obj: Obj) -> list[Ref]:
    """Under label tracking, only the field manager gives away an Argo CD on another cluster."""
    writers = (entry.get("manager") for entry in dig(obj, "metadata", "managedFields", default=[]))
    name = labels_of(obj).get("app.kubernetes.io/instance", "unknown")
    return [APPLICATION.ref(name)] if set(writers) & set(ARGO_FIELD_MANAGERS) else []


def _fleet_above(obj: Obj) -> Iterator[Ref]:
    if Kind.of(obj) == FLEET_BUNDLE:
        if repo := labels_of(obj).get("fleet.cattle.io/repo-name"):
            yield FLEET_REPO.ref(repo, namespace_of(obj))
        return
    # `default-BUNDLE`, and for some agents their namespace. Rancher's other tools use no Helm.
    set_id = annotations_of(obj).get("objectset.rio.cattle.io/id", "")
    if set_id.startswith("default-") and helm_release_of(obj):
        name = set_id.removeprefix("default-").removesuffix("-cattle-fleet-local-system")
        yield FLEET_BUNDLE.ref(name, _FLEET_NAMESPACE)


def _resources_of(application: Obj) -> Iterator[Ref]:
    for entry in dig(application, "status", "resources", default=[]):
        kind = Kind(entry.get("group", ""), entry.get("kind", ""))
        yield kind.ref(entry.get("name", ""), entry.get("namespace", ""))


def _deploys_here(application: Obj | None) -> bool:
    where = dig(application, "spec", "destination", default={})
    return bool(
        where.get("server") == "https://kubernetes.default.svc" or where.get("name") == "in-cluster"
    )
