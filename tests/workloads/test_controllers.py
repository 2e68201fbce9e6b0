"""Controllers that undo a stop are paused and put back, or block their own app beforehand."""

import pytest

from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins
from tests.lab.scenes import RBAC, manifest
from tests.workloads import scenery
from tests.workloads import standin_controllers as standins
from tests.workloads.scenery import NS, create, owned_by, replicated, stateful
from tests.workloads.standin_controllers import managing

DEPLOYED = ["keda", "hooked", "graph", "remote"]
BLOCKED = {"graph": "unknown-operator", "remote": "manager-unreachable"}


def tracked_by(application):
    return {"annotations": {"argocd.argoproj.io/tracking-id": f"{application}:/:/"}}


def managed_apps(lab):
    scenery.volumes(lab, *DEPLOYED, "data-metrics-0", "data-kruise-0")
    for kind in standins.RULES:
        standins.define(lab, kind)
    apps = {name: create(lab, "apps/v1/Deployment", name, replicated(name)) for name in DEPLOYED}
    apps["metrics"] = create(lab, "apps/v1/StatefulSet", "metrics", stateful("metrics"))
    objects = list(apps.values())

    def manager(kind, name, managed, fields, mark=None, **spec):
        made = create(lab, kind, name, managing(*managed, **fields) | spec)
        for obj in managed:
            metadata = {"ownerReferences": owned_by(made)} if mark is None else mark
            scenery.patch(lab, obj, {"metadata": metadata})
        objects.append(made)
        return made

    def over(kind, name, *names, mark=None, **spec):
        return manager(kind, name, [apps[n] for n in names], {"replicas": 1}, mark, **spec)

    over(standins.PROMETHEUS, "metrics", "metrics", shards=1)
    over(standins.SCALED_OBJECT, "keda", "keda", mark={}, scaleTargetRef={"name": "keda"})
    over(standins.UNKNOWN, "hooked", "hooked")
    over(standins.UNKNOWN, "graph", "graph")
    scenery.patch(lab, apps["remote"], {"metadata": tracked_by("on-the-hub")})
    return apps, [*objects, create(lab, standins.KRUISE_SET, "kruise", stateful("kruise"))]


def grant_custom_kinds(lab):
    rule = {"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["get", "list", "patch"]}
    lab.api.create(manifest(f"{RBAC}/v1", "ClusterRole", "custom", rules=[rule]))
    accounts = ("nfs-migrator-plan", "nfs-migrator-apply")
    subjects = [{"kind": "ServiceAccount", "name": n, "namespace": "default"} for n in accounts]
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "custom"}
    lab.api.create(
        manifest(f"{RBAC}/v1", "ClusterRoleBinding", "custom", roleRef=role, subjects=subjects)
    )


def hooks():
    def maintenance(value):
        change = f'{{"spec":{{"maintenance":{value}}}}}'
        return f"kubectl -n {NS} patch graphcluster hooked --type merge -p '{change}'"

    return {"hooks": {"shop/hooked": {"stop": maintenance("true"), "start": maintenance("null")}}}


@pytest.mark.exhaustive
def test_controllers_that_fight_back_are_paused_and_put_back(lab):
    scenes.legacy_install(lab, running=False)
    apps, objects = managed_apps(lab)
    planner, operator = shipped_logins(lab)
    grant_custom_kinds(lab)
    claims = [*DEPLOYED, "data-metrics-0", "data-kruise-0"]
    fought_for = [app for name, app in apps.items() if name != "remote"]
    for app in fought_for:
        scenery.patch(lab, app, {"spec": {"replicas": 0}})

    with standins.running(lab, objects):
        lab.wait(
            "the stand-ins to undo a plain scale-down",
            lambda: all(scenery.live(lab, app)["spec"]["replicas"] for app in fought_for),
        )
        for name, app in apps.items():
            scenes.wait_ready(lab, app["kind"], NS, name)
        writers.wait_writing(lab, NS, *claims)
        before = scenery.as_declared(lab, objects)
        untouched = {
            name: scenery.live(lab, apps[name])["metadata"]["generation"] for name in BLOCKED
        }

        config = scenery.write_config(lab, hooks())
        plan = lab.migrate("plan", "--config", config, "-o", "json", env=planner, expect=3).json
        blockers = {f["app"]: f["code"] for f in plan["findings"] if f["severity"] == "error"}
        assert blockers == {f"shop.{name}": code for name, code in BLOCKED.items()}
        applied = lab.migrate(
            "apply",
            "--yes",
            "--parallel",
            "8",
            "--skip-blocked",
            "-o",
            "json",
            env=operator,
            timeout=360,
        )

        moved = {name for name, state in scenery.states(applied).items() if state == "migrated"}
        assert moved == {*apps, "kruise"} - set(BLOCKED)
        scenery.assert_writing_with_nothing_lost(lab, claims)
        assert scenery.as_declared(lab, objects) == before
    assert {claim for claim in claims if not scenery.has_moved(lab, claim)} == set(BLOCKED)
    assert {n: scenery.live(lab, apps[n])["metadata"]["generation"] for n in BLOCKED} == untouched


@pytest.mark.exhaustive
def test_an_absent_api_is_no_error_and_one_that_is_down_is_never_taken_for_empty(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "data")

    def blockers(*options, expect):
        plan = lab.migrate("plan", "--no-measure", "-o", "json", *options, expect=expect).json
        return [(f["code"], f["object"]) for f in plan["findings"] if f["severity"] == "error"]

    assert blockers(expect=0) == []
    spec = {
        "group": "apps.kruise.io",
        "version": "v1beta1",
        "service": {"namespace": "default", "name": "absent"},
        "groupPriorityMinimum": 1000,
        "versionPriority": 10,
    }
    down = create(lab, "apiregistration.k8s.io/v1/APIService", "v1beta1.apps.kruise.io", spec, None)
    lab.wait("the group to be listed", lambda: "kruise" in lab.api.text("GET", "/apis"))
    try:
        assert ("api-unavailable", "StatefulSet.apps.kruise.io") in blockers(expect=3)
        assert blockers("--accept", "api-unavailable", expect=0) == []
    finally:
        lab.api.delete(scenery.kind_of(down), "v1beta1.apps.kruise.io")
        lab.wait("the group to go", lambda: "kruise" not in lab.api.text("GET", "/apis"))
