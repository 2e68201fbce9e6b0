"""The lab itself: what other tests take for granted."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.lab import scenes, writers
from tests.lab.api import ApiError
from tests.lab.diagnosis import describe
from tests.lab.host import CHECKOUT, LabError
from tests.lab.images import BUSYBOX_IMAGE
from tests.lab.install import VERSIONS
from tests.lab.lifecycle import attach, down, up
from tests.lab.scenes import manifest
from tests.lab.servers import FIRST_SERVER_ALIAS, SECOND_EXPORT, SECOND_SERVER
from tests.lab.standins.provisioners import SUBDIR_IMAGE
from tests.lab.trees import make_awkward_tree, tree_state


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals_reach_a_spawned_command(lab, number):
    process = lab.spawn(["sh", "-c", "hostname; exec sleep 600"])
    lab.wait("the command to start", lambda: process.stdout == "lab\n")
    process.signal(number)
    assert process.wait().code == -number


def test_each_server_has_only_its_own_files_and_no_operator_key(lab):
    lab.path("/srv/nfs/old/first").touch()
    lab.path(f"{SECOND_EXPORT}/second").touch()
    listing = "find /srv ~ -type f"
    assert lab.ssh(listing).stdout == "/srv/nfs/old/first\n"
    assert lab.ssh(listing, host=FIRST_SERVER_ALIAS).stdout == "/srv/nfs/old/first\n"
    assert lab.ssh(listing, host=SECOND_SERVER).stdout == f"{SECOND_EXPORT}/second\n"


def test_only_one_user_may_sudo(lab):
    assert lab.ssh("id -u; sudo -n id -u", user="sudoer").stdout == "4002\n0\n"
    assert lab.ssh("id -u; sudo -n id -u", user="plain", check=False).stdout == "4001\n"


@pytest.mark.parametrize(
    "host, export", [("127.0.0.1", "/srv/nfs/new"), (SECOND_SERVER, SECOND_EXPORT)]
)
def test_a_small_disk_fills_up_until_the_next_reset(lab, host, export):
    lab.small_disk(export, "1m")
    fill = f"head -c 2M /dev/zero >{export}/big"
    assert "No space left" in lab.ssh(fill, host=host, check=False).stderr
    assert lab.path(f"{export}/big").stat().st_size == 1 << 20
    lab.reset()
    lab.ssh(fill, host=host)


def test_a_pod_mounts_both_servers_and_a_mapped_export(lab):
    lab.export("/", "/srv/volume1")
    lab.path("/srv/volume1/share").mkdir()
    shares = {"one": ("127.0.0.1", "/share"), "two": (SECOND_SERVER, SECOND_EXPORT)}
    container = {
        "name": "main",
        "image": BUSYBOX_IMAGE,
        "command": ["touch", "/one/seen", "/two/seen"],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in shares],
    }
    volumes = [{"name": n, "nfs": {"server": s, "path": p}} for n, (s, p) in shares.items()]
    spec = {"restartPolicy": "Never", "containers": [container], "volumes": volumes}
    lab.api.create(manifest("v1", "Pod", "both", spec=spec))
    lab.wait("the pod's last file", lab.path(f"{SECOND_EXPORT}/seen").exists)
    assert lab.path("/srv/volume1/share/seen").exists()


def test_a_service_account_has_only_its_own_rights(lab):
    env = {"KUBECONFIG": lab.kubeconfig_for("nobody")}
    refusal = lab.kubectl("get", "pv", env=env, check=False).stderr
    assert 'User "system:serviceaccount:default:nobody" cannot list' in refusal


def test_reset_removes_what_finalizers_hold_and_frees_the_names(lab):
    names = {"kind": "Widget", "plural": "widgets"}
    schema = {"openAPIV3Schema": {"type": "object"}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    spec = {"group": "lab.test", "scope": "Namespaced", "names": names, "versions": [version]}
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.lab.test")
    held = {"finalizers": ["lab.test/never"]}
    for _ in range(2):
        lab.api.create(crd | {"spec": spec})
        scenes.legacy_volume(lab, "shop", "data", files={"a": "b"})
        lab.api.create(manifest("lab.test/v1", "Widget", "stuck", "shop", metadata=held))
        assert len(lab.api.list("Widget")) == 1
        lab.reset()
        assert lab.api.list("PersistentVolume") == []
        assert lab.api.get("Namespace", "shop") is None
        assert list(lab.path("/srv/nfs/old").iterdir()) == []


def test_a_watch_that_ends_during_a_reset_can_resume_without_loss(lab):
    made = [lab.api.create(manifest("v1", "Secret", name, "default")) for name in "abc"]
    lab.reset()
    since = made[-1]["metadata"]["resourceVersion"]
    watch = f"/api/v1/namespaces/default/secrets?watch=1&timeoutSeconds=2&resourceVersion={since}"
    events = map(json.loads, lab.kubectl("get", "--raw", watch).stdout.splitlines())
    assert len({event["object"]["metadata"]["resourceVersion"] for event in events}) == len(made)


def test_a_failure_report_says_what_is_not_ready_and_why(lab):
    scenes.ensure_namespace(lab, "shop")
    writers.writing_deployment(lab, "shop", "web", "absent", wait=False)
    report = lab.wait("the event", lambda: "FailedScheduling" in (text := describe(lab)) and text)
    assert "pod Pending on no node" in report
    assert 'persistentvolumeclaim "absent" not found' in report


def check_writers_and_provisioners(lab):
    scenes.legacy_install(lab, wait=False)
    volume = scenes.legacy_volume(lab, "shop", "uploads")
    writers.writing_deployment(lab, "shop", "web", "uploads", wait=False)
    working = scenes.legacy_install(
        lab,
        name="new",
        image=SUBDIR_IMAGE,
        provisioner="lab.test/nfs",
        class_name="new",
        wait=False,
    )
    scenes.pending_claim(lab, "shop", "fresh", install=working)
    writers.writing_statefulset(lab, "shop", "db", replicas=1)
    writers.wait_writing(lab, "shop", "uploads")
    scenes.wait_bound(lab, "shop", "fresh")
    assert scenes.folder_of(lab, "shop", "fresh").is_dir()
    assert writers.lost_writes(lab, "shop", "data-db-0") == []

    (volume.folder / writers.WRITES_FILE).unlink()
    assert writers.lost_writes(lab, "shop", "uploads")

    lab.api.delete("Deployment", "web", "shop")
    lab.api.delete("PersistentVolumeClaim", "uploads", "shop")
    lab.wait("the legacy stand-in to destroy the data", lambda: not volume.folder.exists())


def test_writers_write_and_provisioners_act(lab):
    check_writers_and_provisioners(lab)


@pytest.mark.exhaustive
@pytest.mark.parametrize("lab", VERSIONS, indirect=True)
def test_every_version_runs_pods_and_survives_an_api_restart(lab):
    lab.api.create(manifest("v1", "ConfigMap", "kept"))
    with lab.api_server_down(), pytest.raises((OSError, ApiError)):
        lab.api.list("ConfigMap")
    assert lab.api.get("ConfigMap", "kept")
    check_writers_and_provisioners(lab)


@pytest.mark.exhaustive
def test_a_lab_ends_when_its_owner_is_killed(lab):
    name = f"orphan-{os.getpid()}"
    script = (
        "import os; from tests.lab.lifecycle import temporary_lab\n"
        f"with temporary_lab({name!r}): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT).returncode == -9

    def is_down():
        try:
            attach(name)
        except LabError:
            return True

    lab.wait("the orphaned lab to end", is_down)
    down(name)


def test_tree_state_notices_whatever_a_copy_leaves_out(lab):
    source = lab.path("/srv/nfs/old")
    make_awkward_tree(source)

    def is_faithful(flags):
        copy = f"/srv/nfs/new/copy{flags}"
        lab.run(["rsync", flags, "--modify-window=-1", "/srv/nfs/old/", copy])
        return tree_state(lab.path(copy)) == tree_state(source)

    everything = "-rlptgoDHAXS"
    assert is_faithful(everything)
    assert [flag for flag in "ltgoDHAXS" if is_faithful(everything.replace(flag, ""))] == []


def test_a_missing_image_archive_stops_the_boot(monkeypatch, tmp_path):
    monkeypatch.setenv("LAB_IMAGES", str(tmp_path / "absent.tar"))
    with pytest.raises(LabError, match=r"LAB_IMAGES names no such file: .*absent\.tar"):
        up("never")
