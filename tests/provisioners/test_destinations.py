"""The destinations' pure logic: parameters, handles, findings and refusals."""

import posixpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrator.model.errors import BlockedError, UsageError
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.plan import ClusterIdentity, Volume
from migrator.model.snapshot import Snapshot
from migrator.model.storage import folder_of
from migrator.provisioners.catalog import DESTINATIONS
from migrator.provisioners.combinations import check_combination
from migrator.provisioners.destination import image_values
from migrator.workloads.consumers import Workload
from tests.lab.scenes import manifest

CSI, GANESHA = DESTINATIONS["csi"], DESTINATIONS["ganesha"]
EXPORT = Folder.at("nas", "/srv/nfs", "/srv/nfs")
INSTALL = CSI.install(EXPORT, [], Options(to="csi"))
TO_GANESHA = {"to": "ganesha", "mover": "job", "backing_class": "disk", "backing_size": "5Gi"}
WITH_FS_GROUP = [
    Workload(manifest("v1", "Pod", name, "shop", spec={"securityContext": context}))
    for name, context in (("web", {"fsGroup": 0}), ("other", {}))
]


def cluster(*objects, version="v1.34.3"):
    return Snapshot(ClusterIdentity(version=version), objects)


def volume(**fields):
    usual = {"route": "copy", "reclaim_policy": "Delete", "deletion": "archive", "capacity": "1Gi"}
    place = {"source": "nas:/srv/nfs/a", "export": "/srv/nfs", "claim": "shop/data"}
    return Volume(pv="pv", pv_uid="1", reason="", **place, **usual | fields)


def driver(policy):
    spec = {"fsGroupPolicy": policy}
    return manifest("storage.k8s.io/v1", "CSIDriver", "nfs.csi.k8s.io", spec=spec)


def codes(findings):
    return {finding.code for finding in findings}


@pytest.mark.parametrize(
    ("options", "nearest"),
    [
        ({"to": "csi", "route": "adopt"}, "--route repoint"),
        ({"to": "csi", "claim_routes": {"a/b": "adopt"}}, "--route repoint"),
        (TO_GANESHA | {"route": "repoint"}, "--route copy"),
        (TO_GANESHA | {"mover": "ssh"}, "--mover job"),
        (TO_GANESHA | {"backing_class": None}, "--backing-class"),
        (TO_GANESHA | {"nfs_server": "nas"}, "--to subdir"),
        (TO_GANESHA | {"class_parameter": {"archiveOnDelete": "true"}}, "gid"),
        ({"install": "none"}, "--dest-provisioner"),
        ({"chart": "./chart"}, "--install helm"),
        ({"backing_size": "1Gi"}, "--to ganesha"),
        ({"ignore_fs_group": True}, "--to csi"),
        ({"image": {"driver": "x"}}, "provisioner, mover"),
        ({"dest_provisioner": "My_Name"}, "lower case"),
        ({"mover": "job", "dest_ssh": "nas"}, "--mover ssh"),
        ({"to": "csi", "dest_provisioner": "example.com/nfs"}, "--install none"),
        ({"to": "csi", "class_parameter": {"share": "/"}}, "subDir"),
        ({"to": "csi", "class_parameter": {"SUBDIR": "/"}}, "pv.metadata.name"),
    ],
)
def test_an_impossible_combination_names_the_nearest_that_works(options, nearest):
    with pytest.raises(UsageError) as refusal:
        check_combination(Options(**options))
    assert nearest in refusal.value.fix


@pytest.mark.parametrize(
    "options", [{}, TO_GANESHA, {"to": "csi", "install": "none", "route": "repoint"}]
)
def test_a_possible_combination_passes(options):
    assert check_combination(Options(**options)) is None


@pytest.mark.parametrize("deletion", ["delete", "archive", "retain"])
def test_a_csi_class_deletes_as_the_old_one_did(deletion):
    assert CSI.class_parameters(INSTALL, deletion, {}, "v1.21.0")["onDelete"] == deletion
    assert "onDelete" not in CSI.class_parameters(INSTALL, deletion, {}, "v1.20.3")


@pytest.mark.parametrize(
    ("pattern", "sub_dir"),
    [
        ("${.PVC.namespace}/${.PVC.name}", "${pvc.metadata.namespace}/${pvc.metadata.name}"),
        ("${.PVC.name}/${.PVC.labels.team}", None),
        ("${.PVC.namespace}", None),
        ("${.PVC.name}", None),
    ],
)
def test_a_path_pattern_is_translated_where_it_gives_each_claim_a_folder(pattern, sub_dir):
    parameters = CSI.class_parameters(INSTALL, "archive", {"pathPattern": pattern})
    default = CSI.class_parameters(INSTALL, "archive", {})["subDir"]
    assert parameters["subDir"] == (sub_dir or default)
    assert "pathPattern" not in parameters


paths = st.lists(st.sampled_from(["a", "b", "", ".", "..", "#", "a#b", " "]), max_size=3)


@settings(derandomize=True, deadline=None)
@given(paths, paths)
def test_a_handle_deletes_just_the_folder_that_is_mounted(export_parts, folder_parts):
    export = "/" + "/".join(export_parts)
    folder = Folder.at("nas", "/".join([export, *folder_parts]), export)
    if CSI.why_no_repoint(INSTALL, folder):
        with pytest.raises(BlockedError):
            CSI.static_source(folder, "pv-1", "archive")
        return
    source = CSI.static_source(folder, "pv-1", "archive")
    server, share, sub_dir, unique, on_delete = source["csi"]["volumeHandle"].split("#")
    assert (server, unique, on_delete) == ("nas", "pv-1", "archive")
    assert posixpath.join("/", share, sub_dir) == folder.path != folder.export
    assert folder_of(source) == folder


@pytest.mark.parametrize(
    ("objects", "options", "route", "way_out"),
    [
        ([], {}, "repoint", "--ignore-fs-group"),
        ([], {}, "copy", "--ignore-fs-group"),
        ([driver("File")], {"install": "none"}, "repoint", "fsGroupPolicy: None"),
        ([], {"ignore_fs_group": True}, "repoint", None),
        ([driver("None")], {"install": "none"}, "repoint", None),
        ([], {}, "empty", None),
    ],
)
def test_fs_group_blocks_unless_the_policy_is_off(objects, options, route, way_out):
    options = Options(to="csi", **options)
    found = CSI.check_app(cluster(*objects), options, [volume(route=route)], WITH_FS_GROUP)
    seen = [(f.code, f.severity, f.object, way_out in f.fix) for f in found]
    assert seen == ([("csi-fs-group", "error", "Pod/shop/web", True)] if way_out else [])


def test_a_csi_release_that_cannot_archive_blocks_only_where_that_loses_files():
    options, old = Options(to="csi"), cluster(version="v1.20.3")
    usual = {"csi-folder-mode"}
    assert codes(CSI.check_plan(old, options, [volume()])) == usual | {"csi-cannot-archive"}
    assert codes(CSI.check_plan(old, options, [volume(deletion="delete")])) == usual
    assert codes(CSI.check_plan(old, options, [volume(reclaim_policy="Retain")])) == usual
    assert CSI.check_plan(cluster(), options, [volume()]) == []


def test_an_old_driver_that_is_already_there_cannot_archive_either():
    spec = {"containers": [{"image": "mirror/nfsplugin:v4.4.0"}]}
    snapshot = cluster(driver("File"), manifest("v1", "Pod", "node", "kube-system", spec=spec))
    found = CSI.check_plan(snapshot, Options(to="csi", install="none"), [volume()])
    assert "csi-cannot-archive" in codes(found)


@pytest.mark.parametrize(
    ("snapshot", "options", "nearest"),
    [
        (cluster(version="v1.19.16"), {}, "--to subdir"),
        (cluster(version="v1.20.3"), {"install": "helm"}, "--install manifests"),
        (cluster(driver("File")), {}, "--install none"),
    ],
)
def test_a_csi_install_that_cannot_work_is_refused(snapshot, options, nearest):
    with pytest.raises(UsageError) as refusal:
        CSI.check_plan(snapshot, Options(to="csi", **options), [volume()])
    assert nearest in refusal.value.fix


def test_a_second_plan_may_install_the_same_driver_again():
    options = Options(to="csi")
    assert CSI.check_plan(cluster(*CSI.manifests(INSTALL, options, None)), options, []) == []


def test_ganesha_needs_a_backing_class_that_exists_is_large_enough_and_is_not_nfs():
    def check(provisioner, *volumes):
        backing = manifest("storage.k8s.io/v1", "StorageClass", "disk", provisioner=provisioner)
        snapshot = cluster(backing) if provisioner else cluster()
        return codes(GANESHA.check_plan(snapshot, Options(**TO_GANESHA), volumes))

    usual = {"ganesha-cannot-archive", "ganesha-single-server"}
    assert check("ebs.csi.aws.com", volume()) == usual
    assert check("ebs.csi.aws.com", volume(capacity="6Gi")) - usual == {"ganesha-backing-small"}
    assert check(None) - usual == {"ganesha-backing-missing"}
    with pytest.raises(UsageError, match="is NFS"):
        check("nfs.csi.k8s.io")


@pytest.mark.parametrize(("deletion", "blocks"), [("archive", True), ("delete", False)])
def test_ganesha_blocks_where_a_deleted_claims_files_were_kept(deletion, blocks):
    options = Options(**TO_GANESHA, install="none")
    found = GANESHA.check_plan(cluster(), options, [volume(deletion=deletion)])
    assert [finding.severity for finding in found] == ["error"] * blocks


@pytest.mark.parametrize(("gibibytes", "fits"), [(4, True), (5, False), (2048, False)])
def test_ganesha_must_hold_the_data_and_the_next_claim(gibibytes, fits):
    found = GANESHA.check_room(Options(**TO_GANESHA), gibibytes * 2**30, [volume()])
    assert codes(found) == (set() if fits else {"ganesha-backing-small"})


@pytest.mark.parametrize(
    "reference", ["a.io/b:1", "a.io:5000/b:1", "a.io/b@sha256:00", "a.io/b:1@sha256:00"]
)
def test_a_chart_puts_an_image_together_as_it_was(reference):
    assert "{repository}:{tag}".format(**image_values(reference)) == reference


@pytest.mark.parametrize(
    ("given", "section", "priority"),
    [
        ({}, None, {"priorityClassName": "high"}),
        ({"to": "csi"}, "controller", {"priorityClassName": "high"}),
        (TO_GANESHA, None, {"priorityClass": {"name": "high"}}),
    ],
)
def test_a_chart_is_given_the_placement(given, section, priority):
    options = Options(**given, toleration=["*"], node_selector=["nfs=yes"], priority_class="high")
    destination = DESTINATIONS[options.to]
    install = destination.install(EXPORT, [], options)

    values = destination.helm_release(install, options, "v1.34.3").values

    assert (values[section] if section else values).items() >= {
        "tolerations": [{"operator": "Exists"}],
        "nodeSelector": {"nfs": "yes"},
        **priority,
    }.items()


def test_ganeshas_file_handles_do_not_depend_on_its_disks_device_number():
    options = Options(**TO_GANESHA)
    install = GANESHA.install(EXPORT, [], options)
    [server] = [
        m for m in GANESHA.manifests(install, options, None) if "template" in m.get("spec", {})
    ]

    [container] = server["spec"]["template"]["spec"]["containers"]
    assert "-device-based-fsids=false" in container["args"]
    values = GANESHA.helm_release(install, options, None).values
    assert values["extraArgs"] == {"device-based-fsids": False}


def test_a_registry_port_is_no_tag():
    assert image_values("a.io:5000/b") == {"repository": "a.io:5000/b", "tag": "latest"}
