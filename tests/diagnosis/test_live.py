"""What only a cluster and a server can show: logs, rights, events and folders."""

import os
import shlex

import pytest

from tests.lab import lifecycle, scenes
from tests.lab.roles import shipped_logins
from tests.lab.scenes import manifest
from tests.lab.servers import OLD_EXPORT

BUSYBOX = "localhost/lab/busybox:1"
SELFLINK = "unexpected error getting claim reference: selfLink was empty, can't make reference"


def diagnose(lab, *arguments, expect=3, **options):
    by_code = {}
    result = lab.migrate("doctor", "-o", "json", *arguments, expect=expect, **options)
    for finding in result.json["findings"]:
        by_code.setdefault(finding["code"], []).append(finding)
    return by_code


def start_pod(lab, name, script, *arguments):
    container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script, *arguments]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
    lab.api.create(manifest("v1", "Pod", name, "default", spec=spec))


def wait_for_log(lab, source, words):
    lab.wait(f"{words} in a log", lambda: words in lab.kubectl("logs", source, check=False).stdout)


def start_crashed_operator(lab):
    """A stand-in, caught after a restart and before its next crash."""
    no_match = 'no matches for kind "StatefulSet" in version "apps.kruise.io/v1alpha1"'
    script = f"[ -e /state/ran ] && exec sleep 600; touch /state/ran; echo '{no_match}'; exit 1"
    container = {
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", script],
        "readinessProbe": {"exec": {"command": ["false"]}, "initialDelaySeconds": 600},
        "volumeMounts": [{"name": "state", "mountPath": "/state"}],
    }
    spec = {
        "containers": [container],
        "volumes": [{"name": "state", "emptyDir": {}}],
        "terminationGracePeriodSeconds": 0,
    }
    lab.api.create(manifest("v1", "Pod", "operator", "default", spec=spec))


def test_a_bad_night(lab):
    scenes.legacy_install(lab)
    kept = scenes.legacy_volume(lab, "shop", "kept", files={"a": b"x" * 2048})
    lost = scenes.legacy_volume(lab, "shop", "lost", files={"a": b"x" * 3072})
    linked = scenes.legacy_volume(lab, "shop", "linked")
    lost.folder.rename(lost.folder.with_name(f"archived-{lost.folder.name}"))
    linked.folder.rmdir()
    linked.folder.symlink_to(kept.folder.name)
    lab.path(f"{OLD_EXPORT}/nobodys").mkdir()
    lab.path(f"{OLD_EXPORT}/nobodys/a").write_bytes(b"x" * 1024)
    scenes.pending_claim(lab, "shop", "new")
    # A stand-in for an in-house provisioner, which only prints the line.
    own = scenes.LegacyInstall(provisioner="example.com/own", class_name="own")
    lab.api.create(
        manifest("storage.k8s.io/v1", "StorageClass", "own", provisioner=own.provisioner)
    )
    scenes.pending_claim(lab, "shop", "theirs", install=own)
    name_flag = f"-provisioner={own.provisioner}"
    start_pod(lab, "own-provisioner", f'echo "{SELFLINK}"; sleep 600', "sh", name_flag)
    start_crashed_operator(lab)
    planner, _ = shipped_logins(lab)
    wait_for_log(lab, "deploy/nfs-client-provisioner", "selfLink")
    wait_for_log(lab, "own-provisioner", "selfLink")
    lab.wait(
        "the operator to be restarted",
        lambda: any(
            status["restartCount"] > 0 and "running" in status["state"]
            for status in lab.api.get("Pod", "operator", "default")["status"].get(
                "containerStatuses", []
            )
        ),
        120,
    )

    found = diagnose(lab)

    assert "selfLink was empty" in found["selflink"][0]["evidence"]
    assert "shop/new" in found["selflink"][0]["message"]
    assert found["selflink-in-house"][0]["object"] == "Pod/default/own-provisioner"
    assert "OpenKruise" in found["crd-missing"][0]["fix"]
    assert len(found["delete-destroys"]) == 3
    (missing,) = found["folder-missing"]
    assert missing["object"].endswith("shop/lost")
    assert f"archived-{lost.folder.name}" in missing["fix"]
    assert [f["evidence"] for f in found["folder-archived"]] == ["size 3.0 KiB"]
    assert [f["evidence"] for f in found["folder-orphaned"]] == ["size 1.0 KiB"]
    assert found["folder-in-common"][0]["evidence"].startswith("size 2.0 KiB")
    assert not {"not-checked", "rbac-missing", "claim-pending"} & set(found)

    rules = lab.api.get("ClusterRole", "nfs-migrator-plan")["rules"]
    rules = [rule for rule in rules if not {"events", "clusterroles"} & set(rule["resources"])]
    lab.api.patch("ClusterRole", "nfs-migrator-plan", {"rules": rules})
    found = diagnose(lab, "--ssh", "root@127.0.0.1:1", env=planner)

    unknown = " ".join(finding["object"] for finding in found["not-checked"])
    assert all(topic in unknown for topic in ("events", "rights", "logs", "folders on 127.0.0.1"))
    assert {"selflink", "selflink-suspected"} <= set(found)
    assert not {"folder-missing", "rbac-missing"} & set(found)


def test_the_printed_fixes_work(lab):
    scenes.legacy_install(lab, running=False, image="x/nfs-subdir-external-provisioner:v4.0.2")
    lab.api.delete("ClusterRoleBinding", "run-nfs-client-provisioner")
    lab.api.delete("RoleBinding", "leader-locking-nfs-client-provisioner", "default")
    pv = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Mi"},
        "claimRef": {"namespace": "shop", "name": "data", "uid": "of-an-earlier-claim"},
        "nfs": {"server": "127.0.0.1", "path": OLD_EXPORT},
    }
    lab.api.create(manifest("v1", "PersistentVolume", "static", spec=pv))
    scenes.pending_claim(lab, "shop", "data", install=scenes.LegacyInstall(class_name=""))

    found = diagnose(lab, "--no-folders")
    for code in ("rbac-missing", "size-mismatch", "access-mode-mismatch", "stale-claim-ref"):
        for finding in found[code]:
            for command in finding["fix"].split("`")[1::2]:
                lab.run(shlex.split(command))

    lab.api.patch("PersistentVolumeClaim", "data", {"metadata": {"labels": {"a": "b"}}}, "shop")
    assert scenes.wait_bound(lab, "shop", "data")["spec"]["volumeName"] == "static"
    assert "provisioner-absent" in diagnose(lab, "--no-folders", expect=0)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("lab_of_version")
def test_the_stopgap_is_seen_in_a_real_api_servers_replies(monkeypatch):
    monkeypatch.setenv("LAB_API_FLAGS", "--feature-gates=RemoveSelfLink=false")
    with lifecycle.temporary_lab(f"stopgap-{os.getpid()}", "1.20.3") as lab:
        scenes.legacy_install(lab)

        found = diagnose(lab, expect=0)

    assert "replies" in found["selflink-stopgap"][0]["evidence"]
    assert "selflink-ahead" in found
