"""What admission does to an app's pods, and what starts pods unknown to migrate."""

import pytest

from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins
from tests.workloads import scenery, standin_admission
from tests.workloads import standin_controllers as standins
from tests.workloads.scenery import NEW_EXPORT, NS, blockers, create, replicated, stateful
from tests.workloads.standin_admission import ALLOWED, KRUISE_BUDGET, admitting, denied

SLOW = pytest.mark.exhaustive
CRON_JOB = "apps.kruise.io/v1alpha1/AdvancedCronJob"
DRY_RUN = ("apply", "--dry-run", "-o", "json")


def idle(lab, name, replicas=1):
    template = {"metadata": {"labels": {"app": name}}, "spec": scenes.idle_pod(name)}
    create(lab, "apps/v1/Deployment", name, replicated(name, template=template, replicas=replicas))
    scenes.wait_ready(lab, "Deployment", NS, name)


@pytest.mark.exhaustive
def test_pods_that_could_not_go_or_come_back_and_an_unknown_scheduler_block_their_apps(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "kept", "outdated", "nightly", "free")
    for name in ("kept", "outdated", "free"):
        idle(lab, name)
    planner, operator = shipped_logins(lab)
    standins.define(lab, CRON_JOB)
    job = {"spec": {"template": {"spec": scenes.idle_pod("nightly")}}}
    create(lab, CRON_JOB, "nightly", {"schedule": "0 3 * * *", "template": {"jobTemplate": job}})
    pods = scenery.ready_pods(lab)

    def judge(request):
        app = (request["object"] or request["oldObject"])["metadata"].get("labels", {}).get("app")
        is_refused = (request["operation"], app) in (("DELETE", "kept"), ("CREATE", "outdated"))
        return denied("house rule") if is_refused else ALLOWED

    unknown = ("unknown-operator", "AdvancedCronJob/shop/nightly")
    planning = ("plan", "--no-measure", "-o", "json")
    assert blockers(lab.migrate(*planning, env=planner, expect=3)) == {unknown}
    with admitting(lab, judge):
        found = lab.migrate(*DRY_RUN, "--exclude", "shop.nightly", env=operator, expect=3)

    assert blockers(found) == {
        ("pod-guarded", f"Pod/shop/{pods[1]}"),
        ("pod-refused", "Deployment/shop/outdated"),
    }
    assert scenery.ready_pods(lab) == pods


@SLOW
def test_an_fs_group_that_only_admission_gives_blocks_with_or_without_a_pod(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "running", "resting")

    with admitting(lab, standin_admission.restricted_v2):
        idle(lab, "running")
        idle(lab, "resting", replicas=0)
        planned = lab.migrate("plan", "--to", "csi", "-o", "json", expect=3)
        tried = lab.migrate(*DRY_RUN, "--only", "shop.resting", expect=3)

    assert blockers(planned) == {("csi-fs-group", "Deployment/shop/running")}
    assert blockers(tried) == {("csi-fs-group", "Deployment/shop/resting")}


@SLOW
def test_a_kruise_budget_blocks_and_a_stop_that_it_refuses_is_no_downtime(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "web")
    standins.define(lab, KRUISE_BUDGET)
    budget = create(lab, KRUISE_BUDGET, "web", {"minAvailable": 1})
    scenery.patch(lab, budget, {"status": {"totalReplicas": 2, "currentAvailable": 2}})
    spec = replicated("web", replicas=2)
    spec["template"]["metadata"]["annotations"] = {"kruise.io/related-pub": "web"}
    create(lab, "apps/v1/Deployment", "web", spec)
    scenes.wait_ready(lab, "Deployment", NS, "web")
    planning = ("plan", "--nfs-path", NEW_EXPORT)

    with admitting(lab, standin_admission.kruise_budget(lab, "web")):
        blocked = lab.migrate(*planning, "-o", "json", expect=3)
        assert blockers(blocked) == {("pod-guarded", "PodUnavailableBudget/shop/web")}
        lab.migrate(*planning, "--accept", "pod-guarded")
        lab.migrate("apply", "--yes", "--until", "staged")

        said = lab.migrate("apply", "--yes", "--timeout", "15s", expect=1).output

        assert "It was never down" in said
        (app,) = lab.migrate("status", "-o", "json").json["apps"]
        assert (app["side"], app["outages"], app["ready_pods"]) == ("old", [], 2)
        (fix,) = (f["fix"] for f in blocked.json["findings"] if f["code"] == "pod-guarded")
        lab.run(fix.split("`")[1].split())
        lab.migrate("apply", "--yes")

    assert scenery.has_moved(lab, "web")
    scenery.assert_writing_with_nothing_lost(lab, ["web"])


@SLOW
def test_a_rolling_move_waits_for_a_guard_that_only_refuses_evictions(lab):
    claims = ["data-db-0", "data-db-1"]
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, *claims)
    create(lab, "apps/v1/StatefulSet", "db", stateful("db", replicas=2))
    scenes.wait_ready(lab, "StatefulSet", NS, "db")
    login = shipped_logins(lab)[1]
    lab.migrate("plan", "--nfs-path", NEW_EXPORT, "--rolling")
    lab.migrate("apply", "--yes", "--until", "staged")
    is_busy = True

    def judge(request):
        return denied("busy") if is_busy and request.get("subResource") else ALLOWED

    with admitting(lab, judge) as asked:
        said = lab.migrate("apply", "--yes", "--timeout", "10s", env=login, expect=1).stderr
        assert "a dry run of its eviction is refused" in " ".join(said.split())
        assert all(request["dryRun"] for request in asked)
        is_busy = False
        lab.migrate("apply", "--yes", env=login)

    evictions = [request["object"] for request in asked if request.get("subResource")]
    assert all(eviction["deleteOptions"]["dryRun"] == ["All"] for eviction in evictions)
    assert all(scenery.has_moved(lab, claim) for claim in claims)
    writers.wait_writing(lab, NS, *claims)
