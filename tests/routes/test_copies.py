"""The copy route to each destination, with each mover and each way to install."""

import os

import pytest
import yaml

from tests.lab.images import RSYNC_IMAGE
from tests.lab.scenes import LEGACY_CLASS, folder_of, pending_claim, pv_of, wait_bound
from tests.lab.servers import NEW_EXPORT, SECOND_EXPORT, SECOND_SERVER
from tests.lab.trees import MIB, make_awkward_tree, tree_state
from tests.lab.writers import WRITES_FILE, wait_writing
from tests.routes import checks
from tests.routes.scenarios import CLAIM, NAMESPACE, SCENARIOS

exhaustive = pytest.mark.exhaustive


@exhaustive
@pytest.mark.parametrize(
    ("name", "archives"),
    [
        ("copy-ganesha", False),
        ("copy-helm", True),
        ("copy-csi", True),
        ("copy-job", True),
        ("copy-server-to-server", True),
        ("copy-in-house", True),
    ],
)
def test_a_copy_loses_nothing_and_is_reclaimed_as_the_plan_said(lab, name, archives):
    scenario = SCENARIOS[name]
    volume = scenario.build(lab)
    make_awkward_tree(volume.folder / "tree")
    if "job" in scenario.arguments:
        checks.without_ssh(lab)
    plan = lab.migrate("plan", *scenario.arguments, "-o", "json")
    assert any("cannot-archive" in code for code in checks.findings_in(plan)) != archives
    lab.migrate("apply", "--yes")

    folder = folder_of(lab, NAMESPACE, CLAIM)
    assert folder != volume.folder
    assert tree_state(folder / "tree") == tree_state(volume.folder / "tree")
    checks.assert_nothing_lost(lab)
    lab.migrate("finalize", "--yes", "--delete-source-data")
    assert not volume.folder.exists()
    assert checks.mover_objects(lab) == []

    pending_claim(lab, NAMESPACE, "next")
    wait_bound(lab, NAMESPACE, "next")
    assert folder_of(lab, NAMESPACE, "next").stat().st_mode & 0o777 == 0o777
    checks.delete_the_app(lab)
    assert not folder.exists()
    assert checks.archive_of(folder).exists() == archives


@exhaustive
@pytest.mark.kubernetes("1.20.3")
@pytest.mark.parametrize("name", ["copy-csi", "repoint-csi"])
def test_csi_on_the_oldest_cluster_needs_consent_to_stop_archiving(lab, name):
    SCENARIOS[name].build(lab)
    lab.migrate("plan", *SCENARIOS[name].arguments, expect=3)
    lab.migrate("plan", *SCENARIOS[name].arguments, "--accept", "csi-cannot-archive")
    lab.migrate("apply", "--yes")
    assert "csi" in pv_of(lab, NAMESPACE, CLAIM)["spec"]
    checks.assert_nothing_lost(lab)


@exhaustive
def test_the_job_mover_resumes_its_job_and_syncs_back_with_no_ssh(lab):
    volume = SCENARIOS["copy-job"].build(lab, mount_options=("vers=4.1",))
    (volume.folder / "big").write_bytes(os.urandom(6 * MIB))
    checks.without_ssh(lab)
    # Only a Job with no Python outlives the command that began it.
    no_python = ("--image", f"mover={RSYNC_IMAGE}")
    lab.migrate("plan", *SCENARIOS["copy-job"].arguments, *no_python, "--bwlimit", "1M")

    first = lab.spawn_migrate("apply", "--yes")
    [partial] = lab.wait("a copy", lambda: list(lab.path(SECOND_EXPORT).glob("*/.big.*")), 120)
    with partial.open() as begun:
        assert first.kill().code < 0
        lab.migrate("apply", "--resume", "--yes")
        # A fresh Job would have begun the file again.
        assert os.path.samestat(os.fstat(begun.fileno()), partial.with_name("big").stat())
    assert folder_of(lab, NAMESPACE, CLAIM).parent == lab.path(SECOND_EXPORT)
    checks.assert_nothing_lost(lab)

    lab.migrate("rollback", "--all", "--sync-back", "--yes")
    assert folder_of(lab, NAMESPACE, CLAIM) == volume.folder
    checks.assert_nothing_lost(lab)
    assert checks.mover_objects(lab) == []


@pytest.mark.exhaustive
def test_server_to_server_with_sudo_and_a_path_map(lab):
    lab.export("/share", "/srv/volume1/share")
    volume = SCENARIOS["copy-server-to-server"].build(lab, export="/share")
    lab.migrate(
        *("plan", "--nfs-server", SECOND_SERVER, "--nfs-path", SECOND_EXPORT, "--sudo"),
        *("--ssh", "sudoer@127.0.0.1", "--dest-ssh", f"sudoer@{SECOND_SERVER}"),
        *("--path-map", "/share=/srv/volume1/share"),
    )
    lab.migrate("apply", "--yes")
    assert folder_of(lab, NAMESPACE, CLAIM).parent == lab.path(SECOND_EXPORT)
    assert (volume.folder / "kept.txt").exists()
    checks.assert_nothing_lost(lab)
    assert checks.mover_objects(lab) == []


@exhaustive
def test_a_path_map_to_a_stale_copy_is_caught_through_a_mount(lab):
    lab.export("/share", "/srv/volume1/share")
    volume = SCENARIOS["copy-server-to-server"].build(lab, export="/share")
    lab.run(["cp", "-a", "/srv/volume1/share", "/srv/backup"])
    lab.migrate("plan", "--nfs-path", NEW_EXPORT, "--path-map", "/share=/srv/backup")
    assert "--path-map is wrong" in lab.migrate("apply", "--yes", expect=1).output
    assert folder_of(lab, NAMESPACE, CLAIM) == volume.folder


@pytest.mark.exhaustive
def test_a_disposable_volume_starts_empty_under_an_in_house_provisioner(lab):
    SCENARIOS["empty"].prepare(lab)
    volume = SCENARIOS["copy-in-house"].build(lab)
    checks.without_ssh(lab)
    arguments = (*SCENARIOS["copy-in-house"].arguments, "--config", "empty.yaml")
    assert checks.routes_in(lab.migrate("plan", *arguments, "-o", "json")) == {"shop/data": "empty"}
    lab.migrate("apply", "--yes")
    wait_writing(lab, NAMESPACE, CLAIM)
    assert [path.name for path in folder_of(lab, NAMESPACE, CLAIM).iterdir()] == [WRITES_FILE]
    assert (volume.folder / "kept.txt").exists()
    assert lab.api.get("StorageClass", LEGACY_CLASS)["provisioner"] == "example.com/in-house"
    assert lab.api.list("Deployment", "nfs-provisioner") == []
    going_back = lab.migrate("rollback", "--all", "--sync-back", "--dry-run", "-o", "json")
    assert "not synced back" in going_back.json["summary"][1]
    assert "into the old folders" not in going_back.stdout


@exhaustive
def test_an_air_gapped_run_uses_only_the_mirror(lab):
    SCENARIOS["copy-job"].build(lab)
    mirror = ("--registry", "localhost/mirror", "--image-pull-secret", "mirror")
    lab.migrate("plan", *SCENARIOS["copy-job"].arguments, *mirror)
    images = lab.migrate("manifests", "--images").stdout.split()
    for image in images:
        registry = "docker.io" if "alpine" in image else "registry.k8s.io"
        original = image.replace("localhost/mirror", registry)
        lab.run(["ctr", "-n", "k8s.io", "images", "tag", "--force", original, image])
    lab.migrate("apply", "--yes")
    checks.assert_nothing_lost(lab)
    pulled = lab.api.list("Event", "nfs-provisioner", fields="reason=Pulled")
    assert {event["message"].split('"')[1] for event in pulled} == set(images)
    rendered = yaml.safe_load_all(lab.migrate("manifests").stdout)
    [pod] = [obj["spec"]["template"]["spec"] for obj in rendered if obj["kind"] == "Deployment"]
    assert pod["imagePullSecrets"] == [{"name": "mirror"}]


@exhaustive
def test_jobs_mount_the_old_server_with_its_own_options(lab):
    SCENARIOS["copy-job"].build(lab, mount_options=("vers=3", "nolock"))
    lab.migrate("plan", *SCENARIOS["copy-job"].arguments, "--mount-option", "vers=4.1")
    staging, seen = lab.spawn_migrate("apply", "--yes", "--until", "staged"), {}

    def has_ended():
        for pv in lab.api.list("PersistentVolume", labels="nfs-migrator/scratch=mover"):
            seen[pv["spec"]["nfs"]["server"]] = pv["spec"]["mountOptions"]
        return not staging.running

    lab.wait("staging", has_ended, 300)
    staging.wait().expect(0)
    assert seen == {"127.0.0.1": ["vers=3", "nolock"], SECOND_SERVER: ["vers=4.1"]}


@exhaustive
def test_a_namespace_that_would_refuse_the_driver_is_named_at_once(lab):
    SCENARIOS["copy-csi"].build(lab)
    lab.kubectl("create", "namespace", "nfs-provisioner")
    lab.kubectl("label", "ns", "nfs-provisioner", "pod-security.kubernetes.io/enforce=baseline")
    lab.migrate("plan", *SCENARIOS["copy-csi"].arguments)
    assert "enforce=privileged" in lab.migrate("apply", "--yes", expect=3).stderr


@exhaustive
def test_no_app_stops_while_its_node_lacks_the_csi_plugin(lab):
    SCENARIOS["copy-csi"].build(lab)
    pods = checks.pod_uids(lab)
    lab.api.patch("CSINode", "lab", {"spec": {"drivers": []}})
    # A registrar that runs, but tells the kubelet nothing.
    mute = "registrar=registry.k8s.io/sig-storage/csi-resizer:v2.2.0"
    lab.migrate("plan", *SCENARIOS["copy-csi"].arguments, "--image", mute)
    failed = lab.migrate("apply", "--yes", "--timeout", "30s", expect=1)
    assert "the kubelet of lab does not know it" in " ".join(failed.stderr.split())
    assert checks.pod_uids(lab) == pods
