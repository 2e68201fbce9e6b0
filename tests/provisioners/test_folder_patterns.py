"""Folder patterns that claims would share, through `plan`."""

import pytest

from tests.planning.clusters import Cluster

NAMESPACE, NAME = "${pvc.metadata.namespace}", "${pvc.metadata.name}"


@pytest.fixture
def cluster(tmp_path):
    made = Cluster(tmp_path)
    made.install()
    made.volume("data")
    return made


def options_for(parameter):
    destination = "subdir" if parameter.startswith("pathPattern") else "csi"
    return "--to", destination, "--class-parameter", parameter


@pytest.mark.parametrize(
    "parameter",
    [
        f"subDir={NAME}",
        f"SUBDIR={NAMESPACE}",
        "subDir=${pv.metadata.name}/..",
        "subDir=a#${pv.metadata.name}",
        "pathPattern=${.PVC.namespace}",
        "pathPattern=apps/${.PVC.name}",
        "pathPattern=${.PVC.namespace}/${.PVC.uid}",
        "pathPattern=${.PVC.namespace}/${.PVC.name}/..",
        "pathPattern=/",
        "pathPattern=",
    ],
)
def test_a_pattern_that_claims_would_share_is_refused(cluster, parameter):
    refusal = cluster.refusal(*options_for(parameter))

    key, advised = parameter.partition("=")[0], refusal.partition("Put ")[2].split()[0]
    assert not cluster.plan(*options_for(f"{key}={advised}")).findings("pattern-may-collide")


@pytest.mark.parametrize(
    ("parameter", "may_collide"),
    [
        (f"subDir={NAMESPACE}/{NAME}", False),
        (f"subDir={NAMESPACE}-{NAME}-${{pv.metadata.name}}", False),
        (f"subDir=apps/{NAMESPACE}-{NAME}", True),
        ("pathPattern=${.PVC.name}.${.PVC.namespace}", False),
        ("pathPattern=${.PVC.namespace}-${.PVC.name}", True),
        ("pathPattern=${.PVC.namespace}${.PVC.uid}${.PVC.name}", True),
        ("pathPattern=${.PVC.namespace}/${.PVC.annotations.nfs.io/storage-path}", True),
        ("pathPattern=${.PVC.labels.team}", True),
    ],
)
def test_a_pattern_that_is_safe_only_with_the_right_claims_warns(cluster, parameter, may_collide):
    assert (
        bool(cluster.plan(*options_for(parameter)).findings("pattern-may-collide")) == may_collide
    )


TO_CLASS = ("--to", "class", "--dest-class", "there")


def add_class(cluster, parameter):
    parameters = dict(pair.split("=") for pair in parameter.split(","))
    parameters |= {"server": "nas", "share": "/new"}
    cluster.storage_class("there", "nfs.csi.k8s.io", parameters=parameters, reclaimPolicy="Retain")


@pytest.mark.parametrize(
    "parameter",
    [
        f"subDir={NAME}",
        "subdir=${.PVC.namespace}/${.PVC.name}",
        "pathPattern=${.PVC.name}",
        "pathPattern=${.PVC.labels.team}/${.PVC.name}",
        "pathPattern=${.PVC.namespace}/${.PVC.name}/..",
        "pathPattern={{ .PVC.Name }}",
        "pathPattern=${.pvc.name}",
        "subPathPattern=${.PVC.name},ensureUniqueDirectory=false",
    ],
)
def test_a_class_whose_pattern_claims_would_share_is_refused(cluster, parameter):
    add_class(cluster, parameter)
    assert "can give two claims one folder" in cluster.refusal(*TO_CLASS)


@pytest.mark.parametrize(
    "parameter",
    [
        "subDir=${pv.metadata.name}",
        "pathPattern=${.PVC.namespace}/${.PVC.name}",
        "pathPattern={{ .PVC.Namespace }}/{{ .PVC.Name }}",
        "pathPattern={{ .PVName }}",
        "subPathPattern=${.PVC.name}",
    ],
)
def test_a_class_that_keeps_claims_apart_is_taken(cluster, parameter):
    add_class(cluster, parameter)
    cluster.volume("other/data")
    cluster.volume("backup/all", "", None, server="nas", path="/new")
    plan = cluster.plan(*TO_CLASS)
    assert (plan.errors, plan.findings("pattern-may-collide")) == (set(), [])


def test_a_class_in_which_two_names_of_the_plan_run_together_is_refused(cluster):
    add_class(cluster, f"subDir={NAMESPACE}-{NAME}")
    assert cluster.plan(*TO_CLASS).findings("pattern-may-collide")
    cluster.volume("a-b/c")
    cluster.volume("a/b-c")
    assert "share files with a" in cluster.refusal(*TO_CLASS)


def test_a_class_that_would_put_a_claim_inside_another_pv_is_refused(cluster):
    add_class(cluster, f"subDir={NAMESPACE}/{NAME}")
    _, pv = cluster.volume("shop/all", "", None, server="NAS", path="/new/shop")
    assert f"shop/data share files with {pv['metadata']['name']}" in cluster.refusal(*TO_CLASS)
