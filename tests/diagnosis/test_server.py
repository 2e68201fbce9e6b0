"""`doctor --server` from a dump, and what it reads of a server's clients."""

import json

from migrator.transfer.clients import server_facts
from migrator.transfer.script import Record
from tests.cli.offline import migrate
from tests.planning.clusters import Cluster


def verdict_of(cluster, server, expect):
    result = migrate(
        "doctor", "--server", server, "-f", cluster.dump(), "-o", "json", expect=expect
    )
    return {(f["code"], f["object"]) for f in json.loads(result.stdout)["findings"]}


def test_any_driver_and_any_spelling_count_and_a_longer_address_does_not(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.volume("by-name", server="LOCALHOST")
    cluster.volume("another", server="127.0.0.10")
    smb = {"csi": {"driver": "smb.csi.k8s.io", "volumeAttributes": {"source": "//127.0.0.1/share"}}}
    cluster.add("v1/PersistentVolume", "smb", None, spec=smb)
    cluster.storage_class(
        "csi", "nfs.csi.k8s.io", parameters={"server": "127.0.0.1", "share": "/x"}
    )
    nfs = {"nfs": {"server": "127.0.0.1", "path": "/x/y"}}
    cluster.workload("scaled-down", nfs, spec={"replicas": 0})
    moved = cluster.workload("moved")
    cluster.workload("moved-1", nfs, kind="apps/v1/ReplicaSet", spec={"replicas": 0}, owner=moved)
    cluster.pod("finished", nfs, phase="Succeeded")

    assert verdict_of(cluster, "127.0.0.1", 3) == {
        ("server-volume", "PersistentVolume/pvc-uid-0"),
        ("server-volume", "PersistentVolume/smb"),
        ("server-class", "StorageClass/csi"),
        ("server-inline", "Deployment/shop/scaled-down"),
        ("server-old-revision", "Deployment/shop/moved"),
        ("objects-unchecked", "sts, ds, jobs, cronjobs"),
        ("data-unchecked", "data on 127.0.0.1, and its clients"),
        ("volume-unplaced", "volumes on 127.0.0.10"),
    }


def test_a_dump_never_says_that_a_server_can_be_switched_off(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.volume("data", server="127.0.0.2")

    said = migrate("doctor", "--server", "127.0.0.1", "-f", cluster.dump(), expect=3).stdout

    assert "Nothing that could be checked needs 127.0.0.1" in said


def test_the_legacy_provisioner_is_left_to_finalize(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.provisioner(server="127.0.0.1")

    said = migrate("doctor", "--server", "127.0.0.1", "-f", cluster.dump(), expect=3).stdout

    assert "`migrate finalize` deletes it" in " ".join(said.split())


def test_what_holds_its_address_is_listed_and_a_pv_with_none_must_be_accepted(tmp_path):
    cluster = Cluster(tmp_path)
    for name, protocol in (("files", "file"), ("lun", "block")):
        source = {"driver": "csi.trident.netapp.io", "volumeAttributes": {"protocol": protocol}}
        cluster.add("v1/PersistentVolume", name, None, spec={"csi": source})
    kind = "trident.netapp.io/v1/TridentBackendConfig"
    cluster.add(kind, "old", "trident", spec={"dataLIF": "127.0.0.21"})
    cluster.add(kind, "new", "trident", spec={"dataLIF": "127.0.0.210"})
    command = ("doctor", "--server", "127.0.0.21", "-f", cluster.dump())

    found = verdict_of(cluster, "127.0.0.21", 3)

    assert {entry for entry in found if "unchecked" not in entry[0]} == {
        ("server-named", "TridentBackendConfig/trident/old"),
        ("volume-unplaced", "PersistentVolume/files"),
    }
    flags = [f"--accept={code}" for code in sorted({code for code, _ in found})]
    for left_out in flags:
        migrate(*command, *(flag for flag in flags if flag != left_out), expect=3)
    assert "apart from what you have accepted" in migrate(*command, *flags).stdout


def test_clients_are_read_from_sessions_connections_and_rmtab():
    facts = server_facts(
        [
            Record("export", r"/srv/my\040files"),
            Record("socket", "0A 00000000"),
            Record("socket", "01 0B0200C0"),
            Record("socket", "01 0000000000000000FFFF00000C0200C0"),
            Record("session", "[2001:db8::1]"),
            Record("mounted", "192.0.2.11:/srv:0x00000002"),
            Record("mounted", "192.0.2.13:/srv:0x00000001"),
        ]
    )

    assert (facts.exports, facts.is_serving) == (["/srv/my files"], True)
    assert {client.address: client.is_live for client in facts.clients} == {
        "192.0.2.11": True,
        "192.0.2.12": True,
        "192.0.2.13": False,
        "2001:db8::1": True,
    }
