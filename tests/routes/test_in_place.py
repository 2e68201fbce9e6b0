"""The routes that move no byte: adopt, repoint, and auto's choice between them."""

import shutil

import pytest

from tests.lab.scenes import folder_of, legacy_install, legacy_volume, pv_of
from tests.lab.servers import (
    FIRST_SERVER_ALIAS,
    NEW_EXPORT,
    OLD_EXPORT,
    SECOND_EXPORT,
    SECOND_SERVER,
)
from tests.routes import checks
from tests.routes.scenarios import CLAIM, NAMESPACE, SCENARIOS, WORKLOAD

OWNER = "pv.kubernetes.io/provisioned-by"


def test_adopt_restarts_nothing_needs_no_ssh_and_reclaims_as_before(lab):
    volume = SCENARIOS["adopt"].build(lab)
    checks.without_ssh(lab)
    pods = checks.pod_uids(lab)

    def owner():
        return pv_of(lab, NAMESPACE, CLAIM)["metadata"]["annotations"][OWNER]

    legacy = owner()
    lab.migrate("plan", *SCENARIOS["adopt"].arguments)
    lab.migrate("apply", "--yes")
    assert owner() != legacy
    lab.migrate("rollback", "--all", "--yes")
    assert owner() == legacy
    lab.migrate("apply", "--yes", "--only", f"{NAMESPACE}/{CLAIM}")
    lab.migrate("finalize", "--yes")

    assert owner() != legacy
    assert checks.pod_uids(lab) == pods
    assert pv_of(lab, NAMESPACE, CLAIM)["metadata"]["name"] == volume.pv
    checks.assert_nothing_lost(lab)
    checks.delete_the_app(lab)
    assert (checks.archive_of(volume.folder) / "kept.txt").exists()


@pytest.mark.exhaustive
def test_repoint_to_a_new_address_and_back(lab):
    volume = SCENARIOS["repoint"].build(lab)
    checks.without_ssh(lab)
    lab.migrate("plan", *SCENARIOS["repoint"].arguments)
    lab.migrate("apply", "--yes")
    source = pv_of(lab, NAMESPACE, CLAIM)["spec"]["nfs"]
    assert source == {"server": FIRST_SERVER_ALIAS, "path": volume.nfs_path}
    checks.assert_nothing_lost(lab)

    asked = lab.migrate("rollback", "--all", "--discard-new-writes", "--dry-run", "-o", "json").json
    assert asked["summary"][1:] == [
        "Repointed volumes go back to the same files, with every write."
    ]
    assert "old volumes" in asked["unchecked"][0]
    lab.migrate("rollback", "--all", "--yes")
    assert pv_of(lab, NAMESPACE, CLAIM)["metadata"]["name"] == volume.pv
    checks.assert_nothing_lost(lab)
    assert checks.mover_objects(lab) == []


@pytest.mark.exhaustive
def test_repoint_to_csi_is_blocked_by_fs_group_until_that_is_disabled(lab):
    scenario = SCENARIOS["repoint-csi"]
    volume = scenario.build(lab)
    pod = {"spec": {"securityContext": {"fsGroup": 2000}}}
    lab.api.patch("Deployment", WORKLOAD, {"spec": {"template": pod}}, NAMESPACE)
    lab.kubectl("-n", NAMESPACE, "rollout", "status", f"deployment/{WORKLOAD}")
    blocked = lab.migrate("plan", *scenario.arguments, "-o", "json", expect=3)
    assert "--ignore-fs-group" in checks.findings_in(blocked)["csi-fs-group"]["fix"]

    volume.folder.chmod(0o750)
    lab.migrate("plan", *scenario.arguments, "--ignore-fs-group")
    lab.migrate("apply", "--yes")
    assert "csi" in pv_of(lab, NAMESPACE, CLAIM)["spec"]
    assert folder_of(lab, NAMESPACE, CLAIM) == volume.folder
    checks.assert_nothing_lost(lab)
    status = volume.folder.stat()
    assert (status.st_gid, status.st_mode & 0o7777) == (0, 0o750)

    lab.migrate("finalize", "--yes", "--delete-source-data")
    checks.assert_nothing_lost(lab)
    checks.delete_the_app(lab)
    assert (checks.archive_of(volume.folder) / "kept.txt").exists()


@pytest.mark.exhaustive
def test_an_accepted_fs_group_does_change_the_files(lab):
    scenario = SCENARIOS["repoint-csi"]
    volume = scenario.build(lab)
    pod = {"spec": {"securityContext": {"fsGroup": 2000}}}
    lab.api.patch("Deployment", WORKLOAD, {"spec": {"template": pod}}, NAMESPACE)
    lab.kubectl("-n", NAMESPACE, "rollout", "status", f"deployment/{WORKLOAD}")
    assert (volume.folder / "kept.txt").stat().st_gid == 0
    lab.migrate("plan", *scenario.arguments, "--accept", "csi-fs-group")
    lab.migrate("apply", "--yes")
    assert (volume.folder / "kept.txt").stat().st_gid == 2000


@pytest.mark.exhaustive
def test_repoint_is_refused_where_the_files_are_missing_or_are_others(lab):
    legacy_install(lab, running=False)
    volumes = {
        name: legacy_volume(lab, NAMESPACE, name, files={"a": name}) for name in ("gone", "other")
    }
    lookalike = volumes["other"].folder
    shutil.copytree(lookalike, lab.path(SECOND_EXPORT) / lookalike.name)
    (lookalike / "a").write_text("newer")
    elsewhere = ("--nfs-server", SECOND_SERVER, "--nfs-path", SECOND_EXPORT)
    lab.migrate("plan", "--route", "repoint", *elsewhere)
    said = " ".join(lab.migrate("apply", "--yes", expect=1).output.split())
    assert "no such folder" in said
    assert "that differs from it" in said
    for name, volume in volumes.items():
        assert pv_of(lab, NAMESPACE, name)["metadata"]["name"] == volume.pv


@pytest.mark.in_memory_too
def test_auto_takes_the_gentlest_route_and_says_why(lab):
    legacy_install(lab, running=False)
    legacy_volume(lab, NAMESPACE, CLAIM)

    def chosen(*arguments):
        [volume] = lab.migrate("plan", "--route", "auto", *arguments, "-o", "json").json["volumes"]
        return volume["route"], volume["reason"]

    for arguments, route, reason in [
        ((), "adopt", "same export"),
        (("--to", "csi"), "repoint", "same files"),
        (("--nfs-server", FIRST_SERVER_ALIAS), "copy", "nothing shows"),
        (("--nfs-path", NEW_EXPORT), "copy", "nothing shows"),
    ]:
        seen = chosen(*arguments)
        assert seen[0] == route
        assert reason in seen[1]
    assert "auto-would-spare" in checks.findings_in(lab.migrate("plan", "-o", "json"))


@pytest.mark.exhaustive
def test_repoint_away_from_a_dead_address_trusts_files_but_no_empty_folder(lab):
    lab.export(OLD_EXPORT, OLD_EXPORT, server="127.0.0.9")
    install = legacy_install(lab, running=False, server="127.0.0.9")
    legacy_volume(lab, NAMESPACE, "filled", install=install, files={"a": "b"})
    legacy_volume(lab, NAMESPACE, "hollow", install=install)
    lab.servers.restore_exports()
    lab.migrate("plan", *SCENARIOS["repoint"].arguments)
    said = " ".join(lab.migrate("apply", "--yes", expect=1).output.split())
    assert "was not compared" in said
    assert pv_of(lab, NAMESPACE, "filled")["spec"]["nfs"]["server"] == FIRST_SERVER_ALIAS
    assert pv_of(lab, NAMESPACE, "hollow")["spec"]["nfs"]["server"] == "127.0.0.9"


@pytest.mark.exhaustive
def test_a_provisioner_on_another_export_adopts_nothing(lab):
    volume = SCENARIOS["copy-in-house"].build(lab)
    in_house = ("--install", "none", "--dest-provisioner", "example.com/in-house")
    lab.migrate("plan", "--route", "adopt", *in_house, "--nfs-path", OLD_EXPORT)
    said = " ".join(lab.migrate("apply", "--yes", expect=1).stderr.split())
    assert "does not serve" in said
    assert (
        lab.api.get("PersistentVolume", volume.pv)["metadata"]["annotations"][OWNER] != in_house[-1]
    )
