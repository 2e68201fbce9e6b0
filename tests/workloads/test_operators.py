"""Stand-ins for CloudNativePG, Strimzi, ECK and OpenShift, which keep upstream's rules."""

import pytest

from tests.lab import scenes, writers
from tests.lab.roles import login_of_the_job, shipped_logins
from tests.lab.servers import FIRST_SERVER, OLD_EXPORT
from tests.workloads import scenery, standin_operators
from tests.workloads import standin_controllers as standins
from tests.workloads.scenery import NS, create, owned_by, replicated, stateful
from tests.workloads.standin_controllers import KAFKA_POOL, POSTGRES, QUORUM
from tests.workloads.standin_operators import BROKERS, CONFIG, ELASTIC, KAFKA, POD_SET, slow

AT_LEAST_ONE = {"type": "integer", "minimum": 1}
CLAIMS = ["pg-1", "kafka-0", "data-search-0", "config", "paused", "data-quorum-0"]


def postgres_and_kafka(lab):
    """On the claims pg-1 and kafka-0. Defines the kinds of the other operators too."""
    for kind in (*standin_operators.rules(), KAFKA_POOL):
        minimum = {POSTGRES: {"instances": AT_LEAST_ONE}, QUORUM: {"replicas": AT_LEAST_ONE}}
        standins.define(lab, kind, minimum.get(kind))
    pool = create(lab, KAFKA_POOL, "pool", {"replicas": 1})
    of_pool = {"ownerReferences": owned_by(pool), "labels": {"strimzi.io/cluster": "kafka"}}
    postgres = create(lab, POSTGRES, "pg", {"instances": 1})
    for claim, metadata in (
        ("pg-1", {"ownerReferences": owned_by(postgres)}),
        ("kafka-0", of_pool),
    ):
        lab.api.patch("PersistentVolumeClaim", claim, {"metadata": metadata}, NS)
    pod_set = create(lab, POD_SET, "kafka", {"pods": BROKERS}, **of_pool)
    return [pool, postgres, create(lab, KAFKA, "kafka", {}), pod_set]


def wait_for_postgres(lab, ready):
    def status():
        return lab.api.get(POSTGRES, "pg", NS).get("status", {})

    lab.wait(f"{ready} instances", lambda: status().get("readyInstances") == ready)


@pytest.mark.exhaustive
def test_each_operator_is_stopped_in_its_own_way_with_the_shipped_role(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, *CLAIMS)
    objects = postgres_and_kafka(lab)
    search, quorum = (
        create(lab, ELASTIC, "search", {}),
        create(lab, QUORUM, "quorum", {"replicas": 1}),
    )
    sets = (
        ("search", standin_operators.needing_seed_hosts(stateful("search")), search),
        ("quorum", stateful("quorum"), quorum),
    )
    objects += [
        *(search, quorum),
        *(
            create(lab, "apps/v1/StatefulSet", name, spec, ownerReferences=owned_by(owner))
            for name, spec, owner in sets
        ),
    ]
    for name in ("config", "paused"):
        config = create(lab, CONFIG, name, {"replicas": 1, "paused": name == "paused"})
        spec, owner = {"replicas": 1, "template": slow(name)}, owned_by(config)
        made = create(lab, "v1/ReplicationController", f"{name}-1", spec, ownerReferences=owner)
        objects += [config, made]
    login = shipped_logins(lab)[1]
    switch = """kubectl -n shop patch quorum quorum --type merge -p '{"spec":{"off":%s}}'"""
    hooks = {"stop": switch % "true", "start": switch % "null"}
    before = scenery.as_declared(lab, objects)

    with standins.running(lab, objects, standin_operators.rules()):
        lab.wait("all pods", lambda: len(scenery.ready_pods(lab)) == len(CLAIMS), 120)
        wait_for_postgres(lab, 1)
        blocked = lab.migrate("plan", "-o", "json", expect=3).json["findings"]
        assert [f["code"] for f in blocked if f["severity"] == "error"] == [
            "scaling-may-delete-claims"
        ]
        file = scenery.write_config(lab, {"hooks": {"*.quorum": hooks}})
        lab.migrate("plan", "--config", file)
        flags = ("--parallel", "3", "--timeout", "90s", "--exclude", "*.quorum")
        lab.migrate("apply", "--yes", *flags, env=login)
        lab.migrate("apply", "--yes")
        scenery.assert_writing_with_nothing_lost(lab, CLAIMS)

    assert [claim for claim in CLAIMS if not scenery.has_moved(lab, claim)] == []
    assert scenery.as_declared(lab, objects) == before
    assert b"hunter2" not in (lab.workdir / "plans/migration.db").read_bytes()


@pytest.mark.exhaustive
def test_a_database_and_a_broker_that_fail_on_their_new_volumes_can_be_rolled_back(lab):
    claims = ["pg-1", "kafka-0"]
    scenes.legacy_install(lab, running=False)
    postgres, _ = scenery.volumes(lab, *claims)
    objects = postgres_and_kafka(lab)
    before = scenery.as_declared(lab, objects)
    (postgres.folder / "broken").touch()

    with standins.running(lab, objects, standin_operators.rules()):
        writers.wait_writing(lab, NS, *claims)
        blocked = lab.migrate("plan", "-o", "json", expect=3)
        assert scenery.blockers(blocked) == {("database-unhealthy", "Cluster/shop/pg")}
        (postgres.folder / "broken").unlink()
        wait_for_postgres(lab, 1)
        lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT)
        lab.migrate("apply", "--yes", "--until", "staged")
        lab.migrate("apply", "--yes", "--timeout", "90s", env=login_of_the_job(lab))
        for claim in claims:
            (scenes.folder_of(lab, NS, claim) / "broken").touch()
        lab.wait("both to fail", lambda: not scenery.ready_pods(lab))
        wait_for_postgres(lab, 0)

        said = lab.migrate("rollback", "--all", "--discard-new-writes", "--yes", "--timeout", "90s")

        lab.wait("both to work", lambda: scenery.ready_pods(lab) == sorted(claims))
    assert "cnpg.io/reconciliationLoop=disabled, and delete its pods" in said.output
    assert [claim for claim in claims if scenery.has_moved(lab, claim)] == []
    assert scenery.as_declared(lab, objects) == before


@pytest.mark.exhaustive
def test_no_broker_stops_until_strimzi_has_answered_this_very_pause(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "pg-1", "kafka-0")
    *_, kafka, pod_set = objects = postgres_and_kafka(lab)
    before = scenery.as_declared(lab, objects)

    # Only the pod set's controller runs: the operator itself is as if in a round that never ends.
    with standins.running(lab, [pod_set], standin_operators.rules()):
        lab.wait("the broker", lambda: scenery.ready_pods(lab))
        broker = lab.api.get("Pod", "kafka-0", NS)["metadata"]["uid"]
        lab.migrate("plan", "--claim", "shop/kafka-0")
        lab.migrate("apply", "--yes", "--until", "staged")
        for condition, words in (("ReconciliationPaused", "still has"), ("NotReady", "lacks")):
            status = {"conditions": [{"type": condition, "status": "True"}]}
            scenery.patch(lab, kafka, {"status": status})
            said = lab.migrate("apply", "--yes", "--timeout", "8s", expect=1).stderr
            assert f"it {words} the condition ReconciliationPaused" in " ".join(said.split())

    assert lab.api.get("Pod", "kafka-0", NS)["metadata"]["uid"] == broker
    assert scenery.as_declared(lab, objects) == before
    assert lab.migrate("status", "-o", "json").json["apps"][0]["outages"] == []


@pytest.mark.exhaustive
def test_an_ordered_set_whose_pods_have_all_failed_can_be_rolled_back(lab):
    claims = ["data-db-0", "data-db-1"]
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, *claims)
    spec = stateful("db", replicas=2)
    scenery.ready_if(spec["template"]["spec"], standin_operators.WORKS)
    create(lab, "apps/v1/StatefulSet", "db", spec)
    scenes.wait_ready(lab, "StatefulSet", NS, "db")
    lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT)
    lab.migrate("apply", "--yes")
    for claim in claims:
        (scenes.folder_of(lab, NS, claim) / "broken").touch()
    lab.wait("both to fail", lambda: not scenery.ready_pods(lab))

    said = lab.migrate(
        "rollback", "--all", "--discard-new-writes", "--yes", "--timeout", "60s"
    ).output

    assert "Delete Pod/shop/db-1, which is not Ready and holds its set up" in said
    scenes.wait_ready(lab, "StatefulSet", NS, "db")
    assert [claim for claim in claims if scenery.has_moved(lab, claim)] == []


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
