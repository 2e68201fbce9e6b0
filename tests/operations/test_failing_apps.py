"""An app that does not work on its new volumes, and what the operator is told of it."""

import base64
import gzip
import shutil

import pytest

from tests.operations.nights import advice, apps_in, configured, follow, mend
from tests.operations.webhook import SECRET, webhook
from tests.routes.scenarios import NAMESPACE
from tests.safety.effects import Point, beginning_of
from tests.safety.launcher import KILLED
from tests.safety.scene import app

SLOW = pytest.mark.exhaustive
IMPATIENT = ("--timeout", "12s")


def everything_stored(lab):
    records = lab.api.list("ConfigMap", "nfs-migrator")
    packed = (
        base64.b64decode(record["binaryData"]["json.gz"])
        for record in records
        if "binaryData" in record
    )
    files = (path.read_bytes() for path in (lab.workdir / "plans").iterdir())
    return b"".join([*map(gzip.decompress, packed), *files])


@SLOW
def test_an_app_that_is_not_ready_goes_back_and_the_night_is_on_record(lab, scene_of):
    scene = scene_of("a", "b", shipped_role=True, **configured(picky=["a"]))
    untouched = scene.pods("b")
    scene.run("apply", "--until", "staged")
    planned = apps_in(scene.run("status", "-o", "json"))["a"]["estimated_downtime_seconds"]

    with webhook(lab) as (url, posts):
        flags = ("--rollback-on-failure", "--parallel", "1", *IMPATIENT, f"--notify={url}")
        failed = scene.run("apply", *flags, "--reason", "CHG-7 <!channel>", expect=1)

    assert scene.states() == {"a": "rolled-back", "b": "staged"}
    assert scene.pods("b") == untouched
    assert scene.judge.at_rest() == []
    assert "is kept in 127.0.0.1:/srv/nfs/old/nfs-migrator-replaced-" in failed.stderr
    assert [(post["event"], post["app"]) for post in posts] == [
        ("start", None),
        *((news, app("a")) for news in ("down", "failed", "down", "up")),
        ("end", None),
    ]
    assert "CHG-7 &lt;!channel&gt;" in posts[0]["text"]
    assert SECRET.encode() not in everything_stored(lab) + failed.stderr.encode()
    events = lab.api.list("Event", NAMESPACE, fields="source=nfs-migrator")
    assert {
        (e["involvedObject"]["kind"], e["involvedObject"]["name"], e["reason"]) for e in events
    } == {
        (kind, "a", f"Migration{news}")
        for kind in ("Deployment", "PersistentVolumeClaim")
        for news in ("Stopping", "Failed", "Ready")
    }
    status = apps_in(scene.run("status", "--check", "-o", "json"))["a"]
    assert (status["side"], status["ready_pods"], status["down"]) == ("old", 1, False)
    assert status["downtime_seconds"] > 12, "it counts the time that the app was not Ready"

    back_up = scene.pods("a")
    assert follow(scene, failed.stderr.rpartition("Next:")[2]) == "apply --resume"
    assert scene.states() == {"a": "rolled-back", "b": "migrated"}
    assert scene.pods("a") == back_up

    shutil.rmtree(lab.workdir / "plans")
    scene.run("pull")
    _, night, resume = scene.run("history", "-o", "json").json["commands"]
    assert night["command"] == ("migrate apply --parallel 1 --rollback-on-failure --timeout 12s")
    assert (night["login"], night["reason"], night["exit_code"]) == ("root", "CHG-7 <!channel>", 1)
    assert night["kubernetes_user"] == "system:serviceaccount:default:nfs-migrator-apply"
    assert [(a["outcome"], a["downtime_seconds"]) for a in night["apps"]] == [
        ("rolled-back", status["downtime_seconds"]),
        ("not done", None),
    ]
    assert [(a["name"], a["outcome"]) for a in resume["apps"]] == [(app("b"), "migrated")]
    assert "shop.a: rolled-back, on OLD, down for" in scene.run("history").stdout
    record = scene.run("runbook").stdout.partition("## Record")[2]
    assert f"| OLD | {planned:.1f} s |" in record
    assert "- shop.a: rolled-back. Waited 12 s for shop.a to be Ready" in record


@SLOW
def test_with_no_rollback_asked_for_it_stays_down_and_each_advice_ends_that(lab, scene_of):
    scene = scene_of("a", "b", "c", **configured(picky=["a", "b"]))
    untouched = scene.pods("c")

    scene.run("apply", "--max-failures", "2", "--parallel", "1", *IMPATIENT, expect=1)

    assert scene.states() == {"a": "failed", "b": "failed", "c": "staged"}
    assert scene.pods("c") == untouched
    checked = scene.run("status", "--check", expect=1)
    assert "Down or failed: shop.a, shop.b." in checked.stderr
    assert "DOWN for" in checked.stdout
    assert "0/1" in checked.stdout
    findings = scene.run("doctor", "--no-folders", "-o", "json", expect=3).json["findings"]
    assert [f["object"] for f in findings if f["code"] == "cutover-unfinished"] == [
        "app shop.a",
        "app shop.b",
    ]
    down_for = apps_in(scene.run("status", "-o", "json"))["a"]["downtime_seconds"]
    assert down_for > 24

    assert follow(scene) == "rollback --only shop.a --sync-back"
    assert apps_in(scene.run("status", "-o", "json"))["a"]["downtime_seconds"] > down_for
    mend(scene)
    scene.wait_up("b")
    before, again = (apps_in(scene.run("status", "-o", "json"))["b"] for _ in range(2))
    assert (before["down"], before["downtime_seconds"]) == (False, again["downtime_seconds"])
    assert follow(scene, choice=1) == "apply --resume"

    assert scene.states() == {"a": "rolled-back", "b": "migrated", "c": "migrated"}
    assert apps_in(scene.run("status", "-o", "json"))["b"]["outages"] == before["outages"]
    assert follow(scene, choice=2) == "apply --only shop.a"
    assert scene.on_old_volumes() == []
    assert scene.judge.at_rest() == []

    scene.stop("c")
    scene.run("status", "--check")
    lab.api.patch(
        "Deployment",
        "c",
        {"spec": {"replicas": 1, "template": {"spec": {"nodeSelector": {"no": "where"}}}}},
        NAMESPACE,
    )
    assert "Down or failed: shop.c." in scene.run("status", "--check", expect=1).stderr
    assert "not by a cutover" in advice(scene)


@SLOW
def test_a_check_hook_is_retried_and_one_that_never_passes_rolls_its_app_back(lab, scene_of):
    hooks = {
        app("late"): {"check": "echo >>tries; [ $(wc -l <tries) -ge 3 ]"},
        app("never"): {"check": "echo no rows; exit 9"},
    }
    order = [app("late"), app("never"), app("follower")]
    scene = scene_of("late", "never", "follower", **configured({"hooks": hooks, "order": order}))
    flags = ("--rollback-on-failure", "--max-failures", "5", *IMPATIENT)

    failed = scene.run("apply", *flags, expect=1)

    assert "The check hook of shop.never exited with 9." in failed.stderr
    assert (lab.workdir / "tries").read_text() == "\n" * 3
    assert scene.states() == {"late": "migrated", "never": "rolled-back", "follower": "failed"}
    assert len(apps_in(scene.run("status", "-o", "json"))["never"]["outages"]) == 2
    assert scene.judge.at_rest() == []


@SLOW
def test_a_resume_leaves_an_app_alone_that_the_resumed_command_had_named(scene_of):
    scene = scene_of("a")
    scene.start("apply", "--only", app("a"), kills={app("a"): [beginning_of("ready")]}).expect(
        KILLED
    )
    scene.run("rollback", "--all", "--sync-back")
    pods = scene.pods("a")

    scene.run("apply", "--resume")

    assert (scene.states(), scene.pods("a")) == ({"a": "rolled-back"}, pods)


@SLOW
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"nodeSelector": {"no": "where"}}, "cannot be scheduled"),
        ({"containers": [{"name": "writer", "image": "localhost/lab/absent:1"}]}, "cannot pull"),
    ],
)
def test_a_pod_that_cannot_start_is_not_waited_for(lab, scene_of, change, cause):
    scene = scene_of("a")
    launch = scene.hold(["apply", "--timeout", "1h"], a=beginning_of("swap"))
    patch = {"spec": {"template": {"spec": change}}}
    lab.api.patch("Deployment", "a", patch, NAMESPACE, type="strategic")

    said = launch.release().expect(1).stderr

    assert cause in said.partition("Error:")[0].rpartition("shop.a: ")[2]


@SLOW
def test_replicas_that_are_put_back_are_not_waited_for(lab, scene_of):
    scene = scene_of("a")
    launch = scene.hold(["apply", "--timeout", "1h"], a=Point("after", "stop", "PATCH deployments"))
    lab.kubectl("-n", NAMESPACE, "patch", "deploy", "a", "-p", '{"spec":{"replicas":1}}')

    said = launch.release().expect(1).stderr

    assert "Deployment/shop/a was stopped, and kubectl-patch has put its replicas back" in said
    assert scene.on_old_volumes() == ["a"]
    assert scene.judge.at_rest() == []
