"""Volumes that need no provisioner keep their paths at the new address."""

import pytest

from tests.planning.clusters import CLASS, CSI, EXPORT

OLD, NEW = "192.0.2.1", "192.0.2.2"
TO_NEW = ("--from-server", OLD, "--nfs-server", NEW)
OTHER = "filer.example.com/nfs"


def inline(path, server=OLD):
    return {"nfs": {"server": server, "path": path}}


def static(cluster, name, path, server=OLD):
    pv = cluster.volume(name, "", None, server, path=path)[1]
    pv["spec"]["persistentVolumeReclaimPolicy"] = "Retain"
    return pv


def places(plan):
    moved = {key: v["new_folder"] for key, v in plan.volumes.items() if v["new_folder"]}
    return {key: path.replace(plan.json["id"], "ID") for key, (_, path, _) in moved.items()}


@pytest.mark.parametrize("route", ["copy", "repoint"])
@pytest.mark.parametrize(
    ("export", "top"),
    [((), "/tank"), (("--nfs-path", "/tank"), "/tank"), (("--nfs-path", "/a/b"), "/a/b")],
)
def test_the_layout_is_kept_and_no_provisioner_is_deployed(cluster, route, export, top):
    static(cluster, "books", "/tank/library/books")
    cluster.workload("web", "books", inline("/tank/films"), inline("/tank/films/old"))

    plan = cluster.plan(*TO_NEW, *export, "--route", route)

    assert places(plan) == {"books": f"{top}/library/books", "web:v1": f"{top}/films"}
    assert (plan.errors, plan.json["installs"], plan.classes) == (set(), [], {})
    edits = {
        edit["field"].partition("volumes")[2]: edit["value"] for edit in plan.apps["web"]["edits"]
    }
    assert (edits["[name=v2].nfs.server"], edits["[name=v2].nfs.path"]) == (NEW, f"{top}/films/old")


def test_a_folder_on_a_provisioners_export_keeps_its_path_under_that(cluster):
    cluster.provisioner(server=OLD)
    cluster.storage_class()
    static(cluster, "static", f"{EXPORT}/by/hand")

    plan = cluster.plan(*TO_NEW, "--nfs-path", "/new")

    assert places(plan) == {"static": "/new/by/hand"}
    assert (set(plan.classes), plan.volumes["static"]["install"]) == ({CLASS}, None)


@pytest.mark.parametrize("taken", ["/new/library/books", "/new/library", "/new/library/books/x"])
@pytest.mark.parametrize("by", ["PV", "inline mount"])
def test_a_path_that_is_taken_gives_way_to_another_name(cluster, taken, by):
    static(cluster, "books", "/tank/library/books")
    static(cluster, "films", "/tank/films")
    cluster.workload("backup", inline("/new", NEW))
    if by == "PV":
        static(cluster, "there", taken, NEW)
    else:
        cluster.workload("there", inline(taken, NEW))

    plan = cluster.plan(*TO_NEW, "--nfs-path", "/new")

    assert places(plan) == {"books": "/new/books-mID", "films": "/new/films"}
    assert [f["object"] for f in plan.findings("path-taken")] == [
        "PersistentVolumeClaim/shop/books"
    ]


def test_two_servers_folders_of_one_name_never_get_one_path(cluster):
    for name, server in (("a", OLD), ("b", "192.0.2.3"), ("c", "192.0.2.4")):
        static(cluster, name, "/tank/data", server)
    options = (*TO_NEW, "--from-server", "192.0.2.3", "--from-server", "192.0.2.4")

    assert len(set(places(cluster.plan(*options)).values())) == 3
    assert cluster.plan(*options, "--route", "repoint").errors == {"route-impossible"}


@pytest.mark.parametrize("route", ["copy", "repoint"])
def test_a_destination_inside_the_source_is_refused(cluster, route):
    cluster.workload("web", inline("/tank/data"))

    plan = cluster.plan("--from-server", OLD, "--nfs-path", "/tank/data/new", "--route", route)

    assert plan.errors == {"route-impossible"}


def test_no_mount_is_pointed_at_a_folder_that_a_rollback_would_take_from_another(cluster):
    cluster.workload("web", inline("/tank/data"))
    cluster.workload("early", inline("/tank/data", NEW))

    assert "Deployment/shop/early" in cluster.plan(*TO_NEW, "--route", "repoint").said(
        "route-impossible"
    )


def test_what_is_in_place_already_is_not_restarted(cluster):
    static(cluster, "static", "/tank/static")
    cluster.workload("web", inline("/tank/data"))

    plan = cluster.plan("--from-server", OLD, "--to", "csi", "--route", "repoint")

    assert (plan.routes, plan.errors) == ({"static": "repoint", "web:v0": "skip"}, set())


@pytest.mark.parametrize("route", ["copy", "repoint"])
def test_all_that_share_a_folder_follow_one_copy_as_one_app(cluster, route):
    whole = static(cluster, "reader", "/tank/site")
    whole["spec"]["nfs"]["readOnly"] = True
    static(cluster, "writer", "/tank/site")
    static(cluster, "blog/uploads", "/tank/site/uploads")
    for name in ("reader", "writer"):
        cluster.workload(name, name)
    cluster.workload("uploader", "uploads", namespace="blog")
    cluster.workload("sweeper", inline("/tank/site/tmp"))

    plan = cluster.plan(*TO_NEW, "--nfs-path", "/new", "--route", route)

    assert places(plan) == {
        "reader": "/new/site",
        "writer": "/new/site",
        "blog/uploads": "/new/site/uploads",
        "sweeper:v0": "/new/site/tmp",
    }
    assert {v["follows"] for v in plan.volumes.values()} == {None, whole["metadata"]["name"]}
    assert [len(app["workloads"]) for app in plan.apps.values()] == [4]
    codes = {finding["code"] for finding in plan.json["findings"]}
    assert codes == {"static-volume", "edit-inline-path", "dump-incomplete"}


def test_one_of_two_is_not_copied_away_from_the_other(cluster):
    for name in ("reader", "writer"):
        static(cluster, name, "/tank/site")

    plan = cluster.plan(*TO_NEW, "--claim", "shop/writer")

    assert plan.errors == {"folder-shared"}
    assert "Select it too" in plan.said("folder-shared")


def test_pods_whose_claims_share_a_folder_do_not_roll(cluster):
    for number in (0, 1):
        static(cluster, f"data-db-{number}", "/tank/db")
    cluster.stateful_set("db", spec={"replicas": 2})

    assert "share 192.0.2.1:/tank/db" in cluster.plan(*TO_NEW, "--rolling").said("not-rolled")


@pytest.fixture
def of_another(cluster):
    """Its folders are named as the legacy provisioner's are."""
    cluster.storage_class("theirs", OTHER, parameters={"exportName": "share"})
    return cluster.volume("data", "theirs", OTHER, OLD)[1]["spec"]["nfs"]["path"]


@pytest.mark.parametrize(
    "selection", [("--from-server", OLD), ("--source-class", "theirs"), ("--claim", "shop/data")]
)
def test_another_provisioner_keeps_its_class_unless_to_asks(cluster, of_another, selection):
    options = (*selection, "--nfs-server", NEW, "--route", "repoint")

    plan = cluster.plan(*options)

    assert places(plan) == {"data": of_another}
    assert (plan.errors, plan.json["installs"], plan.classes) == (set(), [], {})
    assert cluster.plan("--refresh").classes == {}
    assert set(cluster.plan("--refresh", "--to", "subdir").classes) == {"theirs"}
    assert set(cluster.plan("--refresh").classes) == {"theirs"}


def test_its_volumes_are_not_legacy_ones_and_move_only_to_a_place_that_is_named(
    cluster, of_another
):
    unasked = cluster.plan()

    assert (unasked.routes, unasked.classes, unasked.errors) == ({"data": "skip"}, {}, set())
    assert "--to" in cluster.plan("--source-class", "theirs").said("cannot-move")
    assert "will be Retain" in cluster.plan(*TO_NEW).said("class-stays")


def test_a_csi_class_is_not_handed_to_subdir_unasked(cluster):
    cluster.storage_class("csi", CSI, parameters={"server": OLD, "share": EXPORT})
    cluster.csi_volume("data", "csi", OLD)

    plan = cluster.plan(*TO_NEW, "--nfs-path", "/new")

    assert (places(plan), plan.json["installs"], plan.classes) == ({"data": "/new/data"}, [], {})
    assert "--to csi --install none" in plan.said("class-stays")
