"""What `plan` and `manifests --git` make of the marks that GitOps controllers leave."""

import json

import pytest
from click.testing import CliRunner

from migrator.cli.main import main
from migrator.migration.storage.claims import rebound_claim
from migrator.model.plan import ClusterIdentity
from migrator.model.plan_file import read_plan
from migrator.model.snapshot import Snapshot
from migrator.workloads.managers import ManagerIndex
from tests.planning.clusters import CLASS, Cluster

APPLICATION, FLEET = "argoproj.io/v1alpha1/Application", "fleet.cattle.io/v1alpha1"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
BOUND = {"pv.kubernetes.io/bind-completed": "yes"}
BY_CONTROLLER = {"pv.kubernetes.io/bound-by-controller": "yes"}


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


def tracked_by(application):
    return {"annotations": {"argocd.argoproj.io/tracking-id": f"{application}:/:/"}}


def written_by(*managers):
    return {"managedFields": [{"manager": name} for name in managers]}


def git_changes(cluster):
    words = ["manifests", str(cluster.folder / "plan.yaml"), "--git", "-o", "json"]
    return json.loads(CliRunner().invoke(main, words, catch_exceptions=False).stdout)["changes"]


@pytest.mark.parametrize(
    ("writers", "above"),
    [
        (["argocd-application-controller", "argocd-server"], []),
        (["argocd-application-controller", "argocd-controller"], ["Application/unknown"]),
    ],
    ids=["its status", "a parent on another cluster"],
)
def test_only_a_sync_of_an_application_shows_an_argo_cd_elsewhere(cluster, writers, above):
    site = cluster.add(APPLICATION, "site", "argocd", metadata=written_by(*writers))

    assert ManagerIndex(Snapshot(ClusterIdentity(), [site])).describe(site) == above


def test_a_class_under_argo_cd_needs_no_option_unless_a_parent_is_out_of_reach(cluster):
    cluster.install(metadata=tracked_by("storage"))
    cluster.add(APPLICATION, "storage", "argocd", metadata=tracked_by("root"))

    blocked = cluster.plan()
    assert blocked.errors == {"class-in-git"}
    assert "app set root --sync-policy none; then argocd app set storage" in blocked.said(
        "class-in-git"
    )

    cluster.add(APPLICATION, "root", "argocd")
    plan = cluster.plan()
    assert plan.errors == set()
    assert "Application/argocd/root, Application/argocd/storage paused" in plan.said("awaits-git")


def test_a_class_under_flux_names_all_that_is_to_be_suspended(cluster):
    def under(group, name):
        return {"labels": {f"{group}/name": name, f"{group}/namespace": "flux"}}

    cluster.install(metadata=under("helm.toolkit.fluxcd.io", "nfs"))
    in_all = under("kustomize.toolkit.fluxcd.io", "all")
    cluster.add("helm.toolkit.fluxcd.io/v2/HelmRelease", "nfs", "flux", metadata=in_all)
    cluster.add("kustomize.toolkit.fluxcd.io/v1/Kustomization", "all", "flux")

    assert (
        "flux suspend kustomization all -n flux; then flux suspend helmrelease nfs -n flux"
        in cluster.plan().said("class-in-git")
    )


@pytest.mark.parametrize(
    "marks",
    [
        tracked_by("storage"),
        {"labels": {"app.kubernetes.io/instance": "storage"}},
        {"labels": {"kustomize.toolkit.fluxcd.io/name": "all"}},
        {
            "labels": {"objectset.rio.cattle.io/hash": "0a1b"},
            "annotations": {
                "objectset.rio.cattle.io/id": "default-nfs",
                "meta.helm.sh/release-name": "nfs",
            },
        },
    ],
    ids=["argo 3", "argo 2", "flux", "fleet"],
)
def test_a_controllers_marks_stay_on_the_class_and_out_of_git(cluster, marks):
    own = {"labels": {"tier": "storage"}, "annotations": {"argocd.argoproj.io/sync-wave": "-1"}}
    live = {part: entries | marks.get(part, {}) for part, entries in own.items()}
    cluster.install(metadata=live)
    cluster.add(APPLICATION, "storage", "argocd")

    assert cluster.plan().classes[CLASS]["metadata"] == {"name": CLASS} | live
    (replaced,) = (change for change in git_changes(cluster) if change["action"] == "replace")
    assert replaced["manifest"]["metadata"] == {"name": CLASS} | own


@pytest.mark.parametrize(
    ("notes", "is_pinned"),
    [
        (BOUND | BY_CONTROLLER, False),
        (BOUND, True),
        (BOUND | {LAST_APPLIED: '{"spec":{"volumeName":""}}'}, False),
        (BOUND | {LAST_APPLIED: '{"spec": {"volumeName": "pvc-1"}}'}, True),
    ],
)
def test_a_claim_that_migrate_made_again_is_pinned_only_if_it_was(cluster, notes, is_pinned):
    cluster.install()
    claim, pv = cluster.volume("data")
    claim["metadata"]["annotations"] = dict(notes)

    def edits():
        cluster.plan()
        return [list(c["fields"]) for c in git_changes(cluster) if c["action"] == "edit"]

    assert edits() == [["spec.volumeName"]] * is_pinned
    (volume,) = read_plan(cluster.folder / "plan.yaml").volumes
    again = rebound_claim(claim, pv["metadata"]["name"], volume, "old")
    claim["metadata"]["annotations"] = again["metadata"]["annotations"] | BOUND
    assert edits() == [["spec.volumeName"]] * is_pinned


def test_a_pv_whose_policy_git_would_put_back_blocks_its_app(cluster):
    cluster.install()
    pv = cluster.volume("data")[1]
    pv["metadata"]["labels"] = {"kustomize.toolkit.fluxcd.io/name": "all"}

    assert cluster.plan().errors == {"policy-in-git"}
    pv["spec"]["persistentVolumeReclaimPolicy"] = "Retain"
    assert cluster.plan().errors == set()


@pytest.mark.parametrize(
    ("bundle", "set_id"),
    [
        ("wiki", "default-wiki"),
        (
            "production-apps-charts-wikijs",
            "default-production-apps-charts-wikijs-cattle-fleet-local-system",
        ),
        (
            "production-apps-charts-wiki-js",
            "default-production-apps-charts-wiki-js-cattle-fleet-local-94bff",
        ),
        (
            "production-apps-charts-wiki-js-blue",
            "default-production-apps-charts-wiki-js-blue-cattle-fleet-02c751",
        ),
    ],
)
def test_a_fleet_bundle_is_found_and_named_by_its_set_id(cluster, bundle, set_id):
    cluster.install()
    cluster.volume("wiki")
    notes = {"objectset.rio.cattle.io/id": set_id, "meta.helm.sh/release-name": "wiki"}
    cluster.workload("wiki", "wiki", metadata={"annotations": notes})
    cluster.add(f"{FLEET}/Bundle", bundle, "fleet-default")
    (missing,) = cluster.plan().findings("manager-unreachable")
    assert missing["object"] == f"Bundle/fleet-local/{bundle}"

    cluster.add(f"{FLEET}/Bundle", bundle, "fleet-local")
    plan = cluster.plan()
    assert (plan.errors, plan.apps["wiki"]["pauses"]) == (set(), [missing["object"]])


def test_fleet_bundles_whose_names_differ_after_the_cut_are_told_apart(cluster):
    cluster.install()
    cluster.volume("wiki")
    set_id = "default-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-5cf23"
    notes = {"objectset.rio.cattle.io/id": set_id, "meta.helm.sh/release-name": "wiki"}
    cluster.workload("wiki", "wiki", metadata={"annotations": notes})
    for last in "12":
        cluster.add(f"{FLEET}/Bundle", "a" * 55 + last, "fleet-local")

    assert cluster.plan().apps["wiki"]["pauses"] == [f"Bundle/fleet-local/{'a' * 55}1"]
