"""Stand-ins for the controllers of Flux and Fleet, which no distribution packages.

Each keeps the rules of the upstream files that it names, and is slow where upstream is
asynchronous, so that a pause which is not waited for fails.
"""

import threading
import time
from contextlib import contextmanager

import yaml

from tests.lab import install
from tests.lab.api import ApiError
from tests.lab.scenes import manifest
from tests.workloads.scenery import kind_of, live, patch

KUSTOMIZATION = "kustomize.toolkit.fluxcd.io/v1/Kustomization"
HELM_RELEASE = "helm.toolkit.fluxcd.io/v2/HelmRelease"
GIT_REPO, HELM_OP, BUNDLE, BUNDLE_DEPLOYMENT = FLEET_KINDS = tuple(
    f"fleet.cattle.io/v1alpha1/{kind}"
    for kind in ("GitRepo", "HelmOp", "Bundle", "BundleDeployment")
)
FLEET_NAMESPACE = "fleet-local"
_WORKING_TIME = 1.5


def define_flux(lab):
    """Its real CRDs, which the CLI holds."""
    components = "--components=kustomize-controller,helm-controller"
    exported = lab.run([install.program("flux", "2.8.8"), "install", "--export", components])
    for obj in yaml.safe_load_all(exported.stdout):
        if obj and obj["kind"] == "CustomResourceDefinition":
            lab.api.create(obj)


def define_fleet(lab):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    for group, version, kind in (name.split("/") for name in FLEET_KINDS):
        served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
        served["schema"] = {"openAPIV3Schema": schema}
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        spec = {"group": group, "names": names, "scope": "Namespaced", "versions": [served]}
        name = f"{names['plural']}.{group}"
        lab.api.create(
            manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)
        )


def _set_status(lab, obj, **status):
    name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
    lab.api.patch(kind_of(obj), name, {"status": status}, namespace, subresource="status")


def _apply(lab, objects, manager, **marks):
    for obj in objects:
        lab.api.apply(obj | {"metadata": obj["metadata"] | marks}, manager)


def _released_as(name):
    return {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "default"}


def _flux_reconciliation(lab, obj, objects, manager, **marks):
    """It looks at `suspend` once, at the start, and reports that generation at the end."""
    now = live(lab, obj)
    if not now["spec"].get("suspend"):
        time.sleep(_WORKING_TIME)
        group = obj["apiVersion"].partition("/")[0]
        labels = {f"{group}/{key}": obj["metadata"][key] for key in ("name", "namespace")}
        _apply(lab, objects, manager, labels=labels, **marks)
    _set_status(lab, obj, observedGeneration=now["metadata"]["generation"])


def kustomize_controller(lab, kustomization, objects):
    """fluxcd/kustomize-controller 186fb3b, internal/controller/kustomization_controller.go."""
    return lambda: _flux_reconciliation(lab, kustomization, objects, "kustomize-controller")


def helm_controller(lab, release, objects):
    """With drift detection enabled.

    fluxcd/helm-controller 0f61a86: internal/controller/helmrelease_controller.go,
    internal/reconcile/correct_cluster_drift.go and internal/postrender/common_renderer.go.
    """
    notes = _released_as(release["metadata"]["name"])
    return lambda: _flux_reconciliation(lab, release, objects, "helm-controller", annotations=notes)


def fleet_controllers(lab, source, bundle, deployment):
    """A GitRepo or HelmOp sets its Bundle's `paused`, and the Bundle that of its deployment.

    rancher/fleet 3b2c622ce, under internal/cmd/controller: gitops/reconciler/gitjob.go,
    helmops/reconciler/helmop_controller.go, reconciler/bundle_controller.go and target/target.go.
    """
    seen = {}

    def has_changed(obj):
        before, seen[obj["kind"]] = seen.get(obj["kind"]), obj["metadata"]["generation"]
        return before != seen[obj["kind"]]

    def reconcile():
        if has_changed(now := live(lab, source)):
            patch(lab, bundle, {"spec": {"paused": now["spec"].get("paused")}})
        if has_changed(now := live(lab, bundle)):
            time.sleep(_WORKING_TIME)
            patch(lab, deployment, {"spec": {"paused": now["spec"].get("paused")}})
            _set_status(lab, bundle, observedGeneration=now["metadata"]["generation"])

    return reconcile


def fleet_agent(lab, deployment, set_id, objects):
    """With `correctDrift`. It goes by the BundleDeployment alone.

    rancher/fleet 3b2c622ce: internal/cmd/agent/controller/drift_controller.go and
    internal/helmdeployer/postrender.go.
    """
    notes = _released_as(deployment["metadata"]["name"]) | {"objectset.rio.cattle.io/id": set_id}

    def reconcile():
        if not live(lab, deployment)["spec"].get("paused"):
            _apply(lab, objects, "fleetagent", annotations=notes)

    return reconcile


@contextmanager
def running(*controllers):
    """Each on a thread of its own, a few times a second."""
    done = threading.Event()

    def keep_running(reconcile):
        while not done.wait(0.5):
            try:
                reconcile()
            except ApiError as error:
                if error.status != 409:
                    raise

    threads = [threading.Thread(target=keep_running, args=[one]) for one in controllers]
    for thread in threads:
        thread.start()
    try:
        yield
        assert all(thread.is_alive() for thread in threads), "a stand-in died"
    finally:
        done.set()
        for thread in threads:
            thread.join()
