"""Folders that are shared or nested."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrator.model.folders import Folder, FolderIndex
from tests.planning.clusters import EXPORT, SERVER

places = st.tuples(
    st.sampled_from(["a", "A", "b"]),
    st.lists(st.sampled_from(["x", "xy", "x-y", "x y"]), max_size=3),
    st.sampled_from(["/", "//", "/./"]),
)


def folder_at(server, parts, slash):
    return Folder.at(server, slash + "".join(part + slash for part in parts))


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(places, max_size=12), places)
def test_the_index_agrees_with_comparing_every_pair(known, asked):
    index = FolderIndex((folder_at(*place), number) for number, place in enumerate(known))

    expected = [
        number
        for number, (server, parts, _) in enumerate(known)
        if server.lower() == asked[0].lower()
        and all(mine == theirs for mine, theirs in zip(parts, asked[1], strict=False))
    ]
    assert sorted(index.overlapping(folder_at(*asked))) == expected


@pytest.mark.parametrize("other", ["team", "team/", "team/inner"])
def test_shared_and_nested_folders_block_with_the_overlap_named(cluster, other):
    cluster.install()
    cluster.volume("one", path=f"{EXPORT}/team")
    cluster.volume("blog/two", path=f"{EXPORT}/{other}")
    cluster.volume("alike", path=f"{EXPORT}/team-b")
    cluster.volume("elsewhere", server="192.0.2.9", path=f"{EXPORT}/team")

    plan = cluster.plan()

    assert plan.routes == {
        "one": "blocked",
        "blog/two": "blocked",
        "alike": "copy",
        "elsewhere": "copy",
    }
    assert "claim blog/two" in plan.volumes["one"]["reason"]
    assert cluster.plan("-n", "blog").routes.items() >= {("blog/two", "blocked"), ("one", "skip")}
    assert "would not be safe" in cluster.refusal("--accept", "folder-overlap")


@pytest.mark.parametrize("provisioner_remains", [True, False])
def test_a_volume_at_the_exports_root_blocks_and_does_not_shift_the_export(
    cluster, provisioner_remains
):
    if provisioner_remains:
        cluster.install()
    cluster.volume("root", path=EXPORT)
    cluster.volume("data")

    plan = cluster.plan()

    assert plan.routes == {"root": "blocked", "data": "blocked"}
    assert "root of the export" in plan.volumes["root"]["reason"]
    assert {volume["export"] for volume in plan.volumes.values()} == {EXPORT}


@pytest.mark.parametrize("through", ["inline mount", "hand-written PV"])
def test_whatever_else_sees_the_files_blocks_a_copy_until_accepted_and_then_stops_too(
    cluster, through
):
    cluster.install()
    folder = cluster.volume("data")[1]["spec"]["nfs"]["path"] + "/reports"
    if through == "inline mount":
        cluster.workload("backup", {"nfs": {"server": SERVER, "path": folder}}, namespace="ops")
    else:
        cluster.volume("ops/view", "", None, path=folder)
        cluster.workload("backup", "view", namespace="ops")

    assert cluster.plan().errors == {"folder-shared"}
    assert cluster.plan("--route", "auto").errors == set()
    plan = cluster.plan("--accept", "folder-shared")
    assert plan.routes["data"] == "copy"
    assert plan.apps["data"]["workloads"] == ["Deployment/ops/backup"]


def test_two_hand_written_pvs_on_one_folder_are_never_copied_apart(cluster):
    cluster.install()
    cluster.storage_class("disks", "disk.example.com")
    for name in ("one", "two"):
        cluster.volume(name, "", None, path=f"{EXPORT}/shared")
    both = ("--claim", "shop/one", "--claim", "shop/two", "--accept", "folder-shared")

    assert cluster.plan(*both, "--to", "class", "--dest-class", "disks").errors == {
        "folder-overlap"
    }
    assert cluster.plan(*both, config={"claim-routes": {"shop/two": "empty"}}).errors == {
        "route-impossible"
    }


@pytest.mark.parametrize("route", ["copy", "auto"])
def test_a_path_that_climbs_blocks_and_gets_no_provisioner(cluster, route):
    cluster.install()
    cluster.volume("out", path=f"{EXPORT}/../outside")
    cluster.volume("dots", path=f"{EXPORT}/..in")

    plan = cluster.plan("--route", route)

    assert [(f["code"], f["app"]) for f in plan.findings("path-climbs")] == [
        ("path-climbs", "shop.out")
    ]
    assert plan.routes["out"] == "blocked"
    assert [install["path"] for install in plan.json["installs"]] == [EXPORT]
