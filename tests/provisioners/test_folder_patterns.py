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
