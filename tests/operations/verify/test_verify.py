"""`verify` against the lab's stand-in provisioners."""

import signal
from datetime import UTC, datetime

import pytest

from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins
from tests.lab.scenes import LEGACY_CLASS, LEGACY_PROVISIONER, manifest
from tests.lab.servers import NEW_EXPORT, OLD_EXPORT
from tests.lab.standins.provisioners import SUBDIR_IMAGE
from tests.routes.scenarios import SCENARIOS
from tests.standins.launch import start_csi

STAGES = ["one claim", "several at once", "write", "read", "reclaim"]
KINDS = ("PersistentVolume", "PersistentVolumeClaim", "StorageClass", "Pod", "Job", "Namespace")


def everything(lab):
    objects = {(kind, obj["metadata"]["name"]) for kind in KINDS for obj in lab.api.list(kind)}
    root = lab.path("/srv/nfs")
    return objects, {(path, path.stat().st_mode) for path in [root, *root.rglob("*")]}


def add_class(lab, name, provisioner=LEGACY_PROVISIONER, **fields):
    kind = ("storage.k8s.io/v1", "StorageClass")
    lab.api.create(manifest(*kind, name, provisioner=provisioner, **fields))


def verify(lab, *arguments, expect=0, **options):
    result = lab.migrate("verify", "--yes", "-o", "json", *arguments, expect=expect, **options)
    assert result.json["passed"] == (expect == 0)
    return result.json["checks"]


def details(checks, name, outcome="passed"):
    return [c["detail"] for c in checks if (c["name"], c["outcome"]) == (name, outcome)]


@pytest.mark.exhaustive
def test_classes_are_proven_and_nothing_is_left_or_harmed(lab):
    scenes.legacy_install(lab, image=SUBDIR_IMAGE, archive_on_delete=True)
    add_class(lab, "late", volumeBindingMode="WaitForFirstConsumer", reclaimPolicy="Retain")
    # With no such annotation on a claim, deleting it would remove the folder `strict`.
    pattern = "${.PVC.namespace}/${.PVC.annotations.path}"
    add_class(lab, "nested", parameters={"pathPattern": pattern, "onDelete": "delete"})
    lab.path(f"{OLD_EXPORT}/strict").mkdir(mode=0o750)
    lab.path(f"{OLD_EXPORT}/strict/precious").write_text("data")
    strict = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    scenes.ensure_namespace(lab, "strict")
    lab.api.patch("Namespace", "strict", strict)
    lab.wait("its account", lambda: lab.api.get("ServiceAccount", "default", "strict"))
    before = everything(lab)

    checks = verify(
        lab, f"--class={LEGACY_CLASS}", "--class=late", "--class=nested", "-n", "strict"
    )

    assert [check["name"] for check in checks[:5]] == STAGES
    assert details(checks, "reclaim") == [
        "the PV was deleted, and its folder archived",
        "the PV was retained, and its folder kept",
        "the PV was deleted, and its folder removed",
    ]
    assert "a copy of the class" in details(checks, "one claim")[2]
    assert everything(lab) == before


@pytest.mark.exhaustive
def test_a_broken_class_fails_and_bad_requests_change_nothing(lab):
    scenes.legacy_install(lab)
    before = everything(lab)
    chosen = ("verify", "--class", LEGACY_CLASS)

    assert "--yes" in lab.migrate(*chosen, expect=2).stderr
    assert LEGACY_CLASS in lab.migrate("verify", "--class", "typo", expect=2).stderr
    unreachable = ("--yes", "--ssh", "root@127.0.0.1:1")
    assert "--mover job" in lab.migrate(*chosen, *unreachable, expect=3).stderr
    checks = verify(lab, "--class", LEGACY_CLASS, expect=1)

    assert "selfLink was empty" in details(checks, "one claim", "failed")[0]
    assert [check["outcome"] for check in checks] == ["failed", *["skipped"] * 4, "passed"]
    assert everything(lab) == before

    scenes.ensure_namespace(lab, "nfs-migrator")
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}Z"
    held = {"holderIdentity": "another run", "leaseDurationSeconds": 600, "renewTime": now}
    lease = ("coordination.k8s.io/v1", "Lease", "nfs-migrator", "nfs-migrator")
    lab.api.create(manifest(*lease, spec=held))
    assert "another run" in lab.migrate(*chosen, "--yes", expect=4).stderr


@pytest.mark.exhaustive
def test_a_killed_run_is_swept_up_by_an_interrupted_one(lab):
    scenes.legacy_install(lab, image=SUBDIR_IMAGE, archive_on_delete=True)
    before = everything(lab)

    def signal_at(words, number):
        running = lab.spawn_migrate("verify", "--yes", "--class", LEGACY_CLASS)
        lab.wait(words, lambda: words in running.stderr, 120)
        running.signal(number)
        return running.wait()

    signal_at("Testing: write", signal.SIGKILL)
    # As if it had got as far as the reclaim test.
    first = min(claim["metadata"]["name"] for claim in lab.api.list("PersistentVolumeClaim"))
    lab.kubectl("delete", "pods", "-l", "nfs-migrator/scratch")
    lab.api.delete("PersistentVolumeClaim", first, "default")
    lab.wait("an archive", lambda: list(lab.path(OLD_EXPORT).glob("archived-*")))
    result = signal_at("Testing: several", signal.SIGINT)

    assert result.code == 130
    assert "an earlier verify left" in result.stderr
    assert everything(lab) == before


def test_the_result_of_a_migration(lab):
    scenes.legacy_install(lab)
    old = scenes.legacy_volume(lab, "shop", "data")
    scenes.legacy_volume(lab, "shop", "later")
    writers.writing_deployment(lab, "shop", "web", "data")
    _, applier = shipped_logins(lab)
    lab.migrate("plan", "--nfs-path", NEW_EXPORT)
    assert "not started" in lab.migrate("verify", "--yes", expect=3).stderr
    lab.migrate("apply", "--yes", "--only", "shop/data")
    lab.api.delete("StorageClass", LEGACY_CLASS)
    (gone,) = (check for check in verify(lab, expect=1) if check["outcome"] == "failed")
    assert "helm uninstall" in gone["detail"]
    lab.migrate(*gone["fix"].split("`")[1].split()[1:], "--yes")
    before = everything(lab)

    checks = verify(lab, env=applier)

    passed = [check["name"] for check in checks if check["outcome"] == "passed"]
    assert passed == ["binding", "ready", "class", "late-writes", "data", *STAGES, "clean-up"]
    assert details(checks, "state", "skipped") == ["not migrated yet"]
    assert everything(lab) == before
    lab.migrate("doctor")

    lab.api.delete("StorageClass", LEGACY_CLASS)
    lab.kubectl("-n", "shop", "set", "image", "deploy/web", "*=localhost/lab/absent:1")
    lab.kubectl("-n", "shop", "delete", "replicasets", "--all", "--cascade=foreground")
    lab.api.delete("PersistentVolume", old.pv)
    lab.wait("the old PV to go", lambda: not lab.api.get("PersistentVolume", old.pv))
    add_class(lab, LEGACY_CLASS)
    shown = lab.migrate("verify", "--yes", expect=1).stdout
    assert f"put it back to {LEGACY_PROVISIONER}" in shown
    assert "0 of 1 pod Ready" in shown
    assert "cannot be rolled back" in shown
    assert "3 checks failed" in shown


@pytest.mark.exhaustive
def test_a_csi_class_through_jobs(lab):
    start_csi(lab)
    scenes.legacy_install(lab, running=False, archive_on_delete=True)
    lab.migrate("plan", "--to", "csi", "--mover", "job", "--nfs-path", NEW_EXPORT)
    lab.migrate("apply", "--yes")
    before = everything(lab)

    assert details(verify(lab), "reclaim") == ["the PV was deleted, and its folder archived"]
    assert everything(lab) == before
    lab.migrate("finalize", "--yes")
    lab.migrate("doctor")


@pytest.mark.exhaustive
def test_a_full_export_fails_the_write(lab):
    lab.small_disk(OLD_EXPORT, "64k")
    scenes.legacy_install(lab, image=SUBDIR_IMAGE)
    lab.path(f"{OLD_EXPORT}/filler").write_bytes(b"x" * 64 * 1024)
    before = everything(lab)

    checks = verify(lab, "--class", LEGACY_CLASS, expect=1)

    assert "No space left" in details(checks, "write", "failed")[0]
    assert everything(lab) == before


@pytest.mark.exhaustive
def test_a_provisioner_that_does_not_archive_as_its_class_says_fails(lab):
    scenes.legacy_install(lab, image=SUBDIR_IMAGE, archive_on_delete=True)
    running = lab.spawn_migrate("verify", "--yes", "--class", LEGACY_CLASS)
    lab.wait("the write test", lambda: "Testing: write" in running.stderr, 120)
    running.signal(signal.SIGSTOP)
    lab.api.delete("StorageClass", LEGACY_CLASS)
    add_class(lab, LEGACY_CLASS, parameters={"onDelete": "retain"})
    running.signal(signal.SIGCONT)

    result = running.wait()

    assert result.code == 1
    assert "is archived, but it was kept" in result.stdout
    assert list(lab.path(OLD_EXPORT).iterdir()) == []


@pytest.mark.exhaustive
def test_a_provisioner_with_no_export_removes_its_own_test_volumes(lab):
    scenario = SCENARIOS["copy-ganesha"]
    scenario.build(lab, archive_on_delete=False)
    lab.migrate("plan", *scenario.arguments)
    lab.migrate("apply", "--yes")
    before = everything(lab), sorted(lab.path("/srv/disk").iterdir())

    assert "not looked at" in details(verify(lab), "reclaim")[0]
    assert (everything(lab), sorted(lab.path("/srv/disk").iterdir())) == before
    lab.migrate("doctor")
