"""Apps beneath two levels of custom resources, under the real operator of dask-kubernetes."""

import pytest

from tests.lab import dask_operator, scenes, writers
from tests.lab.images import BUSYBOX_IMAGE
from tests.lab.roles import login_of_the_job
from tests.workloads import scenery
from tests.workloads.scenery import NS, create

IDLE = {"containers": [{"name": "idle", "image": BUSYBOX_IMAGE}]}


@pytest.mark.exhaustive
def test_an_app_beneath_two_custom_resources_moves_and_rolls_back(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "work")

    with dask_operator.running(lab, NS, "grid"):
        spec = dask_operator.cluster_spec(IDLE, writers.writer_pod(NS, ["work"]))
        cluster = create(lab, dask_operator.CLUSTER, "grid", spec)
        writers.wait_writing(lab, NS, "work")
        lab.wait("both pods", lambda: len(scenery.ready_pods(lab)) == 2)
        _, scheduler = scenery.ready_pods(lab)
        declared = scenery.live(lab, cluster)["spec"]

        plan = lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT, "-o", "json").json
        assert [app["workloads"] for app in plan["apps"]] == [["DaskCluster/shop/grid"]]
        lab.migrate("apply", "--yes", "--until", "staged")
        lab.migrate("apply", "--yes", "--timeout", "90s", env=login_of_the_job(lab))
        assert scenery.has_moved(lab, "work")
        scenery.assert_writing_with_nothing_lost(lab, ["work"])

        lab.migrate("rollback", "--all", "--sync-back", "--yes", "--timeout", "90s")
        assert not scenery.has_moved(lab, "work")
        scenery.assert_writing_with_nothing_lost(lab, ["work"])

    (app,) = lab.migrate("status", "--check", "-o", "json").json["apps"]
    assert (app["state"], app["ready_pods"], len(app["outages"])) == ("rolled-back", 1, 2)
    assert scheduler in scenery.ready_pods(lab)
    assert scenery.live(lab, cluster)["spec"] == declared
    assert lab.api.list("Deployment", NS, labels="nfs-migrator/plan") == []


@pytest.mark.exhaustive
def test_what_its_scale_does_not_count_blocks_and_hooks_stop_it_from_below(lab):
    scenes.legacy_install(lab, running=False)
    claims = ["state", "extra"]
    scenery.volumes(lab, *claims)

    with dask_operator.running(lab, NS, "head", "wide"):
        spec = dask_operator.cluster_spec(writers.writer_pod(NS, ["state"]), IDLE)
        create(lab, dask_operator.CLUSTER, "head", spec)
        create(lab, dask_operator.CLUSTER, "wide", dask_operator.cluster_spec(IDLE, IDLE))
        worker = {"replicas": 1, "spec": writers.writer_pod(NS, ["extra"])}
        create(lab, dask_operator.WORKER_GROUP, "more", {"cluster": "wide", "worker": worker})
        lab.wait("all pods", lambda: len(scenery.ready_pods(lab)) == 5, 120)

        assert scenery.blockers(lab.migrate("plan", "-o", "json", expect=3)) == {
            ("unknown-operator", f"DaskCluster/shop/{name}") for name in ("head", "wide")
        }
        # This operator counts its Deployments, and never looks at their replicas.
        config = scenery.write_config(lab, {"hooks": {"*": {"stop": "true", "start": "true"}}})
        lab.migrate("plan", "--config", config)
        lab.migrate("apply", "--yes", "--until", "staged")
        lab.migrate("apply", "--yes", "--timeout", "90s", env=login_of_the_job(lab))

        assert all(scenery.has_moved(lab, claim) for claim in claims)
        scenery.assert_writing_with_nothing_lost(lab, claims)
