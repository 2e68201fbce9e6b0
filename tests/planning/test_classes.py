"""What becomes of the classes, and what the plan says about it."""

import pytest

from tests.lab.scenes import BETA_CLASS
from tests.planning.clusters import CLASS, EXPORT, LEGACY, SERVER, SUCCESSOR

DEFAULT = "storageclass.kubernetes.io/is-default-class"
BETA_DEFAULT = "storageclass.beta.kubernetes.io/is-default-class"
IN_HELM = {
    "annotations": {"meta.helm.sh/release-name": "blog", "meta.helm.sh/release-namespace": "shop"}
}
IN_FLUX = {"labels": {"kustomize.toolkit.fluxcd.io/name": "all"}}


def default(flag, year):
    return {"annotations": {flag: "true"}, "creationTimestamp": f"{year}-01-01T00:00:00Z"}


@pytest.mark.parametrize("flag", [DEFAULT, BETA_DEFAULT])
def test_the_default_flag_is_kept_as_it_is_spelled(cluster, flag):
    cluster.install(metadata=default(flag, 2020))

    assert cluster.plan().classes[CLASS]["metadata"]["annotations"] == {flag: "true"}


@pytest.mark.parametrize(
    ("year", "errors"), [(2019, set()), (2020, {"default-changes"}), (2021, {"default-changes"})]
)
def test_of_two_defaults_the_winner_never_changes_silently(cluster, year, errors):
    cluster.install(metadata=default(BETA_DEFAULT, 2020))
    cluster.storage_class("fast", "example.com/ssd", metadata=default(DEFAULT, year))

    plan = cluster.plan()

    assert plan.findings("several-defaults")
    assert plan.errors == errors


def test_a_class_with_no_provisioner_and_no_volume_needs_its_export_named(cluster):
    cluster.storage_class(parameters={"archiveOnDelete": "true"})
    cluster.claim("waiting")

    assert "--nfs-server" in cluster.plan().said("class-unserved")
    plan = cluster.plan("--nfs-server", SERVER, "--nfs-path", EXPORT)
    assert "shop/waiting" in plan.said("class-handover")
    assert not plan.findings("class-unserved")


def test_a_pattern_that_was_ignored_does_not_start_to_apply(cluster):
    cluster.install(parameters={"pathPattern": "${.PVC.namespace}"})

    plan = cluster.plan()

    assert "pathPattern" not in plan.classes[CLASS]["parameters"]
    assert plan.findings("pattern-dropped")


def test_the_manager_of_a_class_is_named_with_the_edit(cluster):
    storage_class = cluster.install(metadata=IN_HELM)
    assert "Helm release shop/blog" in cluster.plan().said("class-in-helm")

    storage_class["metadata"] |= IN_FLUX
    plan = cluster.plan()

    assert plan.errors == {"class-in-git"}
    assert f"provisioner: {plan.classes[CLASS]['provisioner']}" in plan.said("class-in-git")
    assert cluster.plan("--accept", "class-in-git").errors == set()


def test_dest_class_lists_each_line_to_change(cluster):
    cluster.install()
    cluster.volume("uploads")[0]["metadata"] |= IN_HELM
    cluster.volume("data-db-0", beta=True)
    cluster.volume("data-cache-0")
    cluster.stateful_set("db", {"metadata": {"name": "data", "annotations": {BETA_CLASS: CLASS}}})
    cluster.stateful_set("cache", {"metadata": {"name": "data"}, "spec": {}})

    plan = cluster.plan("--dest-class", "nfs")

    edits = sorted(plan.findings("edit-class-name"), key=lambda found: found["object"])
    claim, classless, template = edits
    assert "names no class" in classless["message"]
    assert claim["message"].startswith(f"spec.storageClassName changes from '{CLASS}' to 'nfs'")
    assert "helm get values --all -n shop blog" in claim["fix"]
    assert f"volumeClaimTemplates[0].metadata.annotations[{BETA_CLASS}]" in template["message"]
    assert [app["recreates"] for app in plan.apps.values()] == [[], ["StatefulSet/shop/db"], []]
    assert plan.classes[CLASS]["metadata"] == {"name": "nfs"}
    assert plan.findings("class-left")


@pytest.mark.parametrize(
    "kind", ["kustomize.toolkit.fluxcd.io/v1/Kustomization", "apps.kruise.io/v1alpha1/CloneSet"]
)
def test_dest_class_is_blocked_under_whatever_would_put_the_old_name_back(cluster, kind):
    cluster.install()
    cluster.volume("data-db-0")
    cluster.stateful_set("db", owner=cluster.add(kind, "all", spec={}))

    assert cluster.plan().errors == set()
    assert cluster.plan("--dest-class", "nfs").errors == {"rename-under-manager"}


def test_dest_class_takes_neither_a_strangers_name_nor_classes_that_differ(cluster):
    cluster.install()
    cluster.storage_class("fast", "example.com/ssd")
    assert "exists already" in cluster.refusal("--dest-class", "fast")

    cluster.storage_class("kept", reclaimPolicy="Retain")
    assert "cannot all become nfs" in cluster.refusal("--dest-class", "nfs")


def test_dest_class_lists_what_names_the_old_class_and_has_no_volume_yet(cluster):
    cluster.install()
    cluster.stateful_set("db")
    cluster.claim("data-db-0")
    cluster.claim("waiting")

    edits = cluster.plan("--dest-class", "nfs").findings("edit-class-name")

    assert {found["object"]: found["message"].split()[0] for found in edits} == {
        "PersistentVolumeClaim/shop/waiting": "spec.storageClassName",
        "StatefulSet/shop/db": "spec.volumeClaimTemplates[0].spec.storageClassName",
    }


@pytest.mark.parametrize(
    ("old", "image", "new", "is_blocked"),
    [
        ("true", SUCCESSOR, {"archiveOnDelete": "false"}, True),
        ("true", SUCCESSOR, {"archiveOnDelete": "true", "onDelete": "delete"}, True),
        ("true", "own-build:1", {}, True),
        ("true", SUCCESSOR, {}, False),
        ("true", SUCCESSOR, {"onDelete": "retain"}, False),
        ("false", SUCCESSOR, {"onDelete": "delete"}, False),
    ],
)
def test_an_existing_dest_class_may_not_erase_what_the_old_one_kept(
    cluster, old, image, new, is_blocked
):
    cluster.install(parameters={"archiveOnDelete": old})
    cluster.volume("data")
    cluster.provisioner("theirs", image)
    cluster.storage_class("new", "theirs", parameters=new)
    options = ("--install", "none", "--dest-provisioner", "theirs", "--dest-class", "new")
    options += ("--source-class", CLASS)

    assert cluster.plan(*options).errors == ({"deletion-changes"} if is_blocked else set())
    assert cluster.plan(*options, "--accept", "deletion-changes").errors == set()


def test_a_legacy_provisioner_is_no_destination(cluster):
    cluster.install()
    cluster.volume("data")
    cluster.provisioner("other", LEGACY)

    assert "legacy image" in cluster.refusal("--install", "none", "--dest-provisioner", "other")
