"""A server with one of everything is emptied, and then powered off."""

import pytest

from tests.lab import scenes, writers
from tests.lab.inline import inline_deployment, inline_folder, inline_pod
from tests.lab.servers import (
    FIRST_SERVER,
    FIRST_SERVER_ALIAS,
    OLD_EXPORT,
    SECOND_EXPORT,
    SECOND_SERVER,
)
from tests.operations.retiring.servers import (
    TO_THE_SECOND,
    UNSEEN_CLIENTS,
    released_volume,
    static_volume,
    stray_folder,
    verdict,
)
from tests.standins.launch import start_csi

CSI = "nfs.csi.k8s.io"


def restart(lab, names):
    pods = [pod for name in names for pod in lab.api.list("Pod", "shop", labels=f"app={name}")]
    for pod in pods:
        lab.api.delete("Pod", pod["metadata"]["name"], "shop")
    lab.wait(
        "the pods to go",
        lambda: not any(lab.api.get("Pod", p["metadata"]["name"], "shop") for p in pods),
    )
    writers.wait_writing(lab, "shop", *names)


def slow_writer(lab, name):
    pod = writers.writer_pod("shop", [name])
    writers.slow_down(pod)
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    writers.writing_deployment(lab, "shop", name, name, wait=False, template=template)


@pytest.mark.in_memory_too
def test_the_verdict_turns_and_every_app_restarts_without_the_server(lab):
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(lab, "shop", "web", files={"kept.txt": "web"})
    stray_folder(lab, "/srv/nfs/by-hand")
    for item in static_volume(
        "static", {"nfs": {"server": FIRST_SERVER, "path": "/srv/nfs/by-hand"}}
    ):
        lab.api.create(item)
    for name in ("web", "static"):
        slow_writer(lab, name)
    inline_deployment(lab, "shop", "inline")
    job = {"template": {"spec": inline_pod(lab, "shop", "nightly") | {"restartPolicy": "Never"}}}
    yearly = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}
    lab.api.create(scenes.manifest("batch/v1", "CronJob", "nightly", "shop", spec=yearly))
    released = released_volume(lab, "gone")
    archive, orphan = (
        stray_folder(lab, f"{OLD_EXPORT}/{name}") for name in ("archived-old", "orphan")
    )
    writers.wait_writing(lab, "shop", "web", "static", "inline")

    before = verdict(lab, expect=3)
    assert before["server-inline"] == {"Deployment/shop/inline", "CronJob/shop/nightly"}
    assert len(before["server-volume"]) == 3
    assert before["server-class"] == {f"StorageClass/{scenes.LEGACY_CLASS}"}
    assert before["server-provisioner"] == {"Deployment/default/nfs-client-provisioner"}
    assert before["server-data"] == {archive, orphan}

    lab.migrate("restore", released.pv, "--as", "shop/from-pv", "--yes")
    lab.migrate("restore", archive, "--as", "shop/from-archive", "--yes")
    plan = lab.migrate("plan", *TO_THE_SECOND, "-o", "json")
    assert {volume["route"] for volume in plan.json["volumes"]} == {"copy", "inline"}
    lab.migrate("apply", "--yes", "--parallel", "6")
    assert len(verdict(lab, expect=3)["server-rollback"]) == 2

    ended = lab.migrate("finalize", "--yes")
    assert f"Do not switch {FIRST_SERVER} off: it is needed for 1 thing" in ended.stdout
    assert f"migrate prune --delete {orphan}" in ended.stdout
    assert "Another cluster" in lab.migrate("prune", "--delete", orphan, "--yes").stderr
    assert set(verdict(lab, *UNSEEN_CLIENTS, expect=0)) == {
        "clients-unchecked",
        "server-old-revision",
    }

    (released.folder / "late").write_text("after the move")
    assert verdict(lab, expect=3)["server-data"] == {f"{FIRST_SERVER}:{released.nfs_path}"}

    lab.servers.power_off(FIRST_SERVER)
    restart(lab, ["web", "static", "inline"])
    assert writers.lost_writes(lab, "shop", "web") == []
    assert writers.lost_writes(lab, "shop", "static") == []
    assert writers.lost_writes(lab, "shop", "inline", inline_folder(lab, "shop", "inline")) == []
    assert (inline_folder(lab, "shop", "nightly", "CronJob") / "kept.txt").read_text() == "nightly"
    assert (scenes.folder_of(lab, "shop", "from-pv") / "kept.txt").read_text() == "gone"
    assert (scenes.folder_of(lab, "shop", "from-archive") / "kept.txt").exists()


@pytest.mark.exhaustive
def test_volumes_of_subdir_and_csi_move_and_migrates_own_provisioner_is_named(lab):
    start_csi(lab)
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(lab, "shop", "web", files={"kept.txt": "web"})
    slow_writer(lab, "web")
    writers.wait_writing(lab, "shop", "web")

    def move(name, *options):
        plan = f"plans/{name}.yaml"
        lab.migrate("plan", "--out", plan, *options)
        lab.migrate("apply", plan, "--yes")
        return lab.migrate("finalize", plan, "--yes")

    move("subdir")
    ended = move("csi", "--from-server", FIRST_SERVER, "--to", "csi", "--install-namespace", "csi")
    [subdir] = [d["metadata"]["name"] for d in lab.api.list("Deployment", "nfs-provisioner")]
    assert f"kubectl delete -n nfs-provisioner deployment.apps {subdir}" in ended.stderr
    assert scenes.pv_of(lab, "shop", "web")["spec"]["csi"]["driver"] == CSI
    lab.api.delete("Deployment", subdir, "nfs-provisioner")

    move("second", *TO_THE_SECOND, "--to", "csi", "--install", "none")
    assert lab.api.get("StorageClass", scenes.LEGACY_CLASS)["parameters"]["server"] == SECOND_SERVER
    assert set(verdict(lab, *UNSEEN_CLIENTS, expect=0)) == {"clients-unchecked"}
    lab.servers.power_off(FIRST_SERVER)
    restart(lab, ["web"])
    assert writers.lost_writes(lab, "shop", "web") == []


@pytest.mark.parametrize("mover", ["ssh", pytest.param("job", marks=pytest.mark.exhaustive)])
@pytest.mark.in_memory_too
def test_another_address_of_the_server_is_found_and_another_server_is_not(lab, mover):
    scenes.legacy_install(lab, running=False)
    aliased = scenes.legacy_volume(
        lab, "shop", "a", install=scenes.LegacyInstall(server=FIRST_SERVER_ALIAS)
    )
    elsewhere = scenes.LegacyInstall(server=SECOND_SERVER, export=SECOND_EXPORT)
    scenes.legacy_volume(lab, "shop", "b", install=elsewhere)
    orphan = stray_folder(lab, f"{OLD_EXPORT}/orphan")
    lab.path(f"{OLD_EXPORT}/empty").mkdir()
    lab.path(f"{OLD_EXPORT}/notes.txt").write_text("loose")

    found = verdict(lab, "--mover", mover, expect=3)

    assert found["server-volume"] == {f"PersistentVolume/{aliased.pv}"}
    assert found["server-data"] == {orphan, f"{FIRST_SERVER}:{OLD_EXPORT}"}


@pytest.mark.in_memory_too
def test_the_pod_of_the_provisioner_that_finalize_retires_is_not_held_against_the_server(lab):
    scenes.legacy_install(lab)
    scenes.legacy_volume(lab, "shop", "web", files={"kept.txt": "web"})
    lab.migrate("plan", *TO_THE_SECOND)
    lab.migrate("apply", "--yes")

    ended = lab.migrate("finalize", "--yes")

    assert "serves no class" not in ended.stderr
    assert f"Nothing that could be checked needs {FIRST_SERVER}" in ended.stdout
    assert lab.api.list("Pod", "default") == []
