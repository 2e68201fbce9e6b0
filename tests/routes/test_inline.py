"""The route `inline`: volumes that pod templates name by themselves."""

import pytest

from tests.lab import scenes, writers
from tests.lab.inline import inline_deployment, inline_folder, inline_pod
from tests.lab.servers import FIRST_SERVER, NEW_EXPORT, OLD_EXPORT

OPTIONS = ("--from-server", FIRST_SERVER, "--nfs-path", NEW_EXPORT)


@pytest.mark.exhaustive
def test_a_template_that_points_back_is_reported_and_a_rollback_keeps_the_writes(lab):
    original = inline_deployment(lab, "shop", "web", path=f"{OLD_EXPORT}/web")["spec"]["template"]
    inline_deployment(lab, "other", "part", path=f"{OLD_EXPORT}/web/part")
    bare = inline_pod(lab, "shop", "bare", path=f"{OLD_EXPORT}/web/bare")
    lab.api.create(scenes.manifest("v1", "Pod", "bare", "shop", spec=bare))
    places = [
        ("shop", "web", "Deployment"),
        ("other", "part", "Deployment"),
        ("shop", "bare", "Pod"),
    ]

    def folders_with_every_write():
        for namespace, name, kind in places:
            writers.wait_writing(lab, namespace, name)
            folder = inline_folder(lab, namespace, name, kind)
            assert writers.lost_writes(lab, namespace, name, folder) == []
            yield folder

    old = list(folders_with_every_write())
    lab.migrate("plan", *OPTIONS, "--accept", "bare-pod")
    lab.migrate("apply", "--yes")

    new, *inner = folders_with_every_write()
    assert (new.parent, inner) == (lab.path(NEW_EXPORT), [new / "part", new / "bare"])
    assert lab.api.list("PersistentVolume") == lab.api.list("Deployment", "nfs-provisioner") == []
    lab.migrate("verify", "--yes")
    assert (
        "has changed since the cutover"
        in lab.migrate("rollback", "--all", "--yes", expect=3).stderr
    )
    lab.migrate("rollback", "--all", "--sync-back", "--yes")
    assert list(folders_with_every_write()) == old

    lab.migrate("apply", "--yes", "--only", "shop.web")
    lab.api.patch("Deployment", "web", {"spec": {"template": original}}, "shop")
    assert "points back" in lab.migrate("verify", "--yes", expect=1).output
    lab.migrate("finalize", "--delete-source-data", "--yes", expect=3)
    assert (old[0] / "kept.txt").exists()


@pytest.mark.exhaustive
def test_a_running_job_of_a_cron_job_is_waited_for(lab):
    scenes.ensure_namespace(lab, "shop")
    pod = inline_pod(lab, "shop", "nightly") | {"restartPolicy": "Never"}
    pod["containers"][0]["command"] = [
        "sh",
        "-c",
        "until [ -e /acks/go ]; do sleep 0.2; done; echo done >/data/result",
    ]
    yearly = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    cron_job = lab.api.create(
        scenes.manifest("batch/v1", "CronJob", "nightly", "shop", spec=yearly)
    )
    owner = {key: cron_job[key] for key in ("apiVersion", "kind")} | {
        "name": "nightly",
        "uid": cron_job["metadata"]["uid"],
        "controller": True,
    }
    lab.api.create(
        scenes.manifest(
            "batch/v1",
            "Job",
            "run",
            "shop",
            metadata={"ownerReferences": [owner]},
            spec=yearly["jobTemplate"]["spec"],
        )
    )
    lab.wait("its pod", lambda: lab.api.list("Pod", "shop", fields="status.phase=Running"))
    lab.migrate("plan", *OPTIONS)

    applying = lab.spawn_migrate("apply", "--yes")
    lab.wait("the wait", lambda: "Job/shop/run still runs" in applying.stderr)
    lab.path("/var/log/acks/shop/go").touch()
    applying.wait().expect(0)

    folder = inline_folder(lab, "shop", "nightly", "CronJob")
    assert (folder.parent, (folder / "result").read_text()) == (lab.path(NEW_EXPORT), "done\n")
    assert not lab.api.get("CronJob", "nightly", "shop")["spec"]["suspend"]
