"""Operators, GitOps tools, and workloads that look at a whole export."""

import pytest

from migrator.model.plan_file import read_plan
from migrator.operations.choosing import choose_apps
from migrator.planning.assessment import assess
from migrator.planning.dumps import read_dumps
from migrator.planning.view import View
from tests.planning.clusters import EXPORT, SERVER, mounting, own

CRD = "apiextensions.k8s.io/v1/CustomResourceDefinition"
NOTHING = {"stop": "true", "start": "true"}


def scalable(cluster, kind, path=".spec.replicas"):
    group, version, name = kind.split("/")
    versions = [{"name": version, "subresources": {"scale": {"specReplicasPath": path}}}]
    spec = {"group": group, "names": {"kind": name}, "versions": versions}
    cluster.add(CRD, f"{name.lower()}s.{group}", None, spec=spec)
    return cluster.add(kind, "it", spec={path.rpartition(".")[2]: 2})


def test_all_that_one_owner_runs_is_one_app_but_not_all_that_git_holds(cluster):
    cluster.install()
    search = cluster.add("elasticsearch.k8s.elastic.co/v1/Elasticsearch", "search", spec={})
    release = cluster.add("helm.toolkit.fluxcd.io/v2/HelmRelease", "site", spec={})
    for name, owner in (("hot", search), ("warm", search), ("a", release), ("b", release)):
        cluster.volume(f"data-{name}-0")
        cluster.stateful_set(name, owner=owner)

    plan = cluster.plan()

    assert {name: app["pauses"] for name, app in plan.apps.items()} == {
        "hot": ["Elasticsearch/shop/search"],
        "a": ["HelmRelease/shop/site"],
        "b": ["HelmRelease/shop/site"],
    }
    assert plan.errors == set()


def test_an_unknown_resource_that_made_its_claims_is_not_scaled_unasked(cluster):
    cluster.install()
    cluster.volume("data-solr-0")
    cluster.stateful_set("solr", owner=scalable(cluster, "solr.example.com/v1/Cloud"))
    cluster.volume("plain")
    cluster.workload("web", "plain", owner=scalable(cluster, "web.example.com/v1/Site"))

    plan = cluster.plan()

    assert plan.routes == {"data-solr-0": "blocked", "plain": "copy"}
    assert "Cloud/shop/it" in plan.said("scaling-may-delete-claims")
    assert "Site/shop/it" in plan.said("custom-resource-scaled")
    assert cluster.plan(config={"hooks": {"shop/data-*": NOTHING}}).errors == set()
    assert cluster.plan("--accept", "scaling-may-delete-claims").errors == set()


def test_patterns_name_many_apps_and_an_exact_key_wins(cluster):
    cluster.install()
    for namespace in ("ana", "bo", "cy"):
        cluster.volume(f"{namespace}/home")
        owner = cluster.add("kubeflow.org/v1/Notebook", "lab", namespace)
        cluster.workload("lab", "home", namespace=namespace, owner=owner)
    own_hooks = NOTHING | {"check": "true"}
    config = {
        "hooks": {"*/home": NOTHING, "bo.lab": own_hooks},
        "order": ["bo.lab", "*.lab"],
        "waves": {"first": ["b?.*"], "rest": ["*"]},
        "claim-routes": {"c*/*": "skip", "nobody/*": "skip"},
    }

    plan = cluster.plan(config=config)

    assert plan.routes == {"ana/home": "copy", "bo/home": "copy", "cy/home": "skip"}
    assert [(a["name"], a["wave"], a["hooks"]["check"]) for a in plan.json["apps"]] == [
        ("bo.lab", "first", "true"),
        ("ana.lab", "rest", None),
    ]
    assert "nobody/*" in plan.said("nothing-matches")
    assert "no app or claim" in cluster.refusal(config={"hooks": {"x*": NOTHING}})
    chosen = choose_apps(read_plan(cluster.folder / "plan.yaml"), ["*/home"], ["b*"])
    assert [app.name for app in chosen] == ["ana.lab"]


def test_the_claims_of_finished_runs_are_offered_a_skip_that_spares_the_others(cluster):
    cluster.install()
    cluster.volume("cache")
    for number in "12":
        run = cluster.add("example.com/v1/Run", f"build-{number}")
        own(cluster.volume(f"work-{number}")[0], run)
        cluster.pod(f"step-{number}", f"work-{number}", "cache", phase="Succeeded", owner=run)

    assert '{"shop/work-*": skip}' in cluster.plan().said("unknown-operator")
    plan = cluster.plan(config={"claim-routes": {"shop/work-*": "skip"}})
    assert (plan.errors, plan.routes["cache"]) == (set(), "copy")


@pytest.mark.parametrize("through", ["inline", "claim"])
@pytest.mark.parametrize("read_only", [True, False])
def test_a_backup_of_the_export_keeps_no_apps_together(cluster, through, read_only):
    cluster.install()
    for name in "ab":
        cluster.volume(name)
        cluster.workload(name, name)
    source = {"nfs": {"server": SERVER, "path": EXPORT}}
    if through == "claim":
        cluster.volume("backup/all", "", None, path=EXPORT)
        source = "all"
    mounts = [{"name": "v0", "readOnly": read_only}]
    pod = mounting(source) | {"containers": [{"volumeMounts": mounts}]}
    nightly = {"jobTemplate": {"spec": {"template": {"spec": pod}}}}
    cluster.add("batch/v1/CronJob", "nightly", "backup", spec=nightly)

    assert cluster.plan().errors == (set() if read_only else {"folder-shared"})
    plan = cluster.plan("--accept", "folder-shared")

    held = [] if read_only else ["CronJob/backup/nightly"]
    assert {name: app["pauses"] for name, app in plan.apps.items()} == {"a": held, "b": held}
    assert len(plan.findings("folder-read")) == read_only


def test_fleet_is_paused_where_it_is_at_hand_and_blocks_where_it_is_not(cluster):
    cluster.install()
    cluster.volume("wiki")
    notes = {"objectset.rio.cattle.io/id": "default-apps-wiki", "meta.helm.sh/release-name": "wiki"}
    cluster.workload("wiki", "wiki", metadata={"annotations": notes})
    assert "kubectl get bundle.fleet.cattle.io -A" in cluster.plan().said("manager-unreachable")

    from_repo = {"labels": {"fleet.cattle.io/repo-name": "apps"}}
    cluster.add("fleet.cattle.io/v1alpha1/Bundle", "apps-wiki", "fleet-local", metadata=from_repo)
    cluster.add("fleet.cattle.io/v1alpha1/GitRepo", "apps", "fleet-local")
    pauses = cluster.plan().apps["wiki"]["pauses"]
    assert pauses == ["GitRepo/fleet-local/apps", "Bundle/fleet-local/apps-wiki"]


def test_pauses_that_would_not_be_obeyed_block(cluster):
    cluster.install()
    argo = "argoproj.io/v1alpha1"
    rolling = cluster.add(
        f"{argo}/ApplicationSet", "set", spec={"strategy": {"type": "RollingSync"}}
    )
    cluster.add(f"{argo}/Application", "rolled", owner=rolling, spec={})
    for name, retries in (("syncing", 2), ("passing", 0)):
        status = {"operationState": {"retryCount": retries}}
        cluster.add(f"{argo}/Application", name, spec={}, operation={"sync": {}}, status=status)
    for name in ("rolled", "syncing", "passing", "scaled"):
        cluster.volume(name)
        tracked = {"labels": {"argocd.argoproj.io/instance": name}} if name != "scaled" else {}
        cluster.workload(name, name, metadata=tracked)
    cluster.add("keda.sh/v1alpha1/ScaledObject", "it", spec={"scaleTargetRef": {"name": "scaled"}})
    keda = cluster.workload("keda-operator", namespace="keda")["spec"]["template"]["spec"]

    def blocked(version):
        keda["containers"] = [{"image": f"ghcr.io/kedacore/keda:{version}"}]
        return {name for name, route in cluster.plan().routes.items() if route == "blocked"}

    assert blocked("2.6.1") == {"rolled", "syncing", "scaled"}
    assert blocked("2.10.0") == {"rolled", "syncing"}


def test_a_dump_without_the_objects_of_a_controller_that_runs_is_called_incomplete(cluster):
    cluster.install()
    cluster.volume("web")
    cluster.pod("web", "web", phase="Succeeded")
    assert cluster.plan().findings("dump-incomplete") == []
    cluster.workload("argocd-server", namespace="argocd")
    assert "kubectl get application.argoproj.io," in cluster.plan().said("dump-incomplete")


def test_hooks_with_scale_false_leave_nothing_to_scale(cluster):
    cluster.install()
    cluster.volume("plain")
    cluster.workload("web", "plain", owner=scalable(cluster, "web.example.com/v1/Site"))

    def stops(hooks):
        cluster.plan(config={"hooks": {"shop/plain": hooks}})
        plan = read_plan(cluster.folder / "plan.yaml")
        view = View(read_dumps([str(cluster.dump())]))
        return list(map(str, assess(view, plan.apps[0], plan.volumes).holds.stops))

    assert stops(NOTHING) == ["Site/shop/it"]
    assert stops(NOTHING | {"scale": False}) == []
