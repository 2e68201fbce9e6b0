"""Stand-ins for CloudNativePG, Strimzi, ECK and OpenShift, which keep upstream's rules."""

import pytest

from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins
from tests.lab.scenes import manifest
from tests.lab.servers import FIRST_SERVER, OLD_EXPORT
from tests.workloads import scenery
from tests.workloads import standin_controllers as standins
from tests.workloads.scenery import NS, create, live, owned_by, patch, replicated, stateful
from tests.workloads.standin_controllers import KAFKA_POOL, POSTGRES, QUORUM

KAFKA, POD_SET = "kafka.strimzi.io/v1beta2/Kafka", "core.strimzi.io/v1beta2/StrimziPodSet"
ELASTIC = "elasticsearch.k8s.elastic.co/v1/Elasticsearch"
CONFIG = "apps.openshift.io/v1/DeploymentConfig"
AT_LEAST_ONE = {"type": "integer", "minimum": 1}
CLAIMS = ["pg-1", "kafka-0", "data-search-0", "config", "data-quorum-0"]


def notes(obj):
    return obj["metadata"].get("annotations", {})


def keep_pod(lab, owner, name, is_wanted):
    pod = lab.api.get("Pod", name, NS)
    if pod and not is_wanted:
        lab.api.delete("Pod", name, NS)
    elif is_wanted and not pod:
        metadata = {"ownerReferences": owned_by(owner)}
        lab.api.create(manifest("v1", "Pod", name, NS, metadata=metadata, spec=slow(name)["spec"]))


def keep(lab, manager, kind, name, **spec):
    now = lab.api.get(kind, name, NS)
    if not spec.items() <= now["spec"].items() and live(lab, manager) == manager:
        seen = {"resourceVersion": now["metadata"]["resourceVersion"]}
        patch(lab, now, {"metadata": seen, "spec": spec})


def slow(*names):
    template = scenery.template(*names)
    writers.slow_down(template["spec"])
    return template


RULES = {
    POSTGRES: lambda lab, it: keep_pod(
        lab, it, "pg-1", notes(it).get("cnpg.io/hibernation") != "on"
    ),
    KAFKA: lambda lab, it: (
        notes(it).get("strimzi.io/pause-reconciliation") == "true"
        or keep(lab, it, POD_SET, "kafka", pods=[{"secret": "hunter2"}])
    ),
    POD_SET: lambda lab, it: keep_pod(lab, it, "kafka-0", it["spec"]["pods"]),
    ELASTIC: lambda lab, it: (
        notes(it).get("eck.k8s.elastic.co/managed") == "false"
        or keep(lab, it, "StatefulSet", "search", replicas=1)
    ),
    CONFIG: lambda lab, it: keep(lab, it, "ReplicationController", "config-1", **it["spec"]),
    QUORUM: lambda lab, it: (
        it["spec"].get("off") or keep(lab, it, "StatefulSet", "quorum", replicas=1)
    ),
}


@pytest.mark.exhaustive
def test_each_operator_is_stopped_in_its_own_way_with_the_shipped_role(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, *CLAIMS)
    for kind in (*RULES, KAFKA_POOL):
        minimum = {POSTGRES: {"instances": AT_LEAST_ONE}, QUORUM: {"replicas": AT_LEAST_ONE}}
        standins.define(lab, kind, minimum.get(kind))
    pool = create(lab, KAFKA_POOL, "pool", {"replicas": 1})
    of_pool = {"ownerReferences": owned_by(pool), "labels": {"strimzi.io/cluster": "kafka"}}
    postgres, search = (
        create(lab, POSTGRES, "pg", {"instances": 1}),
        create(lab, ELASTIC, "search", {}),
    )
    config, quorum = (
        create(lab, k, n, {"replicas": 1}) for k, n in ((CONFIG, "config"), (QUORUM, "quorum"))
    )
    objects = [
        *(pool, postgres, search, config, quorum),
        create(lab, KAFKA, "kafka", {}),
        create(lab, POD_SET, "kafka", {"pods": [{"secret": "hunter2"}]}, **of_pool),
        *(
            create(
                lab, "apps/v1/StatefulSet", name, stateful(name), ownerReferences=owned_by(owner)
            )
            for name, owner in (("search", search), ("quorum", quorum))
        ),
        create(
            lab,
            "v1/ReplicationController",
            "config-1",
            {"replicas": 1, "template": slow("config")},
            ownerReferences=owned_by(config),
        ),
    ]
    for claim, metadata in (
        ("pg-1", {"ownerReferences": owned_by(postgres)}),
        ("kafka-0", of_pool),
    ):
        lab.api.patch("PersistentVolumeClaim", claim, {"metadata": metadata}, NS)
    login = shipped_logins(lab)[1]
    switch = """kubectl -n shop patch quorum quorum --type merge -p '{"spec":{"off":%s}}'"""
    hooks = {"stop": switch % "true", "start": switch % "null"}
    before = scenery.as_declared(lab, objects)

    with standins.running(lab, objects, RULES):
        writers.wait_writing(lab, NS, *CLAIMS)
        blocked = lab.migrate("plan", "-o", "json", expect=3).json["findings"]
        assert [f["code"] for f in blocked if f["severity"] == "error"] == [
            "scaling-may-delete-claims"
        ]
        file = scenery.write_config(lab, {"hooks": {"*.quorum": hooks}})
        lab.migrate("plan", "--config", file)
        lab.migrate("apply", "--yes", "--parallel", "3", "--exclude", "*.quorum", env=login)
        lab.migrate("apply", "--yes")
        scenery.assert_writing_with_nothing_lost(lab, CLAIMS)

    assert [claim for claim in CLAIMS if not scenery.has_moved(lab, claim)] == []
    assert scenery.as_declared(lab, objects) == before
    assert b"hunter2" not in (lab.workdir / "plans/migration.db").read_bytes()


@pytest.mark.exhaustive
def test_a_writer_on_the_whole_export_is_held_and_a_reader_runs_on(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "a", "b")
    scenes.ensure_namespace(lab, "backup")
    for name in "ab":
        writers.writing_deployment(lab, NS, name, name)
    for name, namespace in (("reader", NS), ("writer", "backup")):
        root = {"server": FIRST_SERVER, "path": OLD_EXPORT, "readOnly": name == "reader"}
        pod = scenes.idle_pod("unused")
        pod["volumes"] = [{"name": pod["volumes"][0]["name"], "nfs": root}]
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        create(lab, "apps/v1/Deployment", name, replicated(name, template=template), namespace)
        scenes.wait_ready(lab, "Deployment", namespace, name)

    def pods():
        found = (lab.api.list("Pod", labels=f"app={name}") for name in ("reader", "writer"))
        return [[pod["metadata"]["uid"] for pod in some] for some in found]

    reader, writer = pods()
    lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT, "--accept", "folder-shared")
    result = lab.migrate("apply", "--yes", "--parallel", "2", "-o", "json")

    assert scenery.states(result) == {"a": "migrated", "b": "migrated"}
    scenes.wait_ready(lab, "Deployment", "backup", "writer")
    assert (pods()[0], len(pods()[1]), pods()[1] == writer) == (reader, 1, False)
    scenery.assert_writing_with_nothing_lost(lab, ["a", "b"])
