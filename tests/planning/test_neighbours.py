"""PVs that share files with a volume of the plan."""

import pytest

from tests.planning.clusters import EXPORT, SERVER

FOLDER = f"{EXPORT}/team"


def release(cluster, claim, pv, phase="Released"):
    cluster.objects.remove(claim)
    pv["status"]["phase"] = phase


def test_the_advice_for_a_clone_unblocks_the_plan_and_retains_the_clone(cluster):
    cluster.install()
    cluster.volume("data", path=FOLDER)
    cluster.volume("clone/data", path=FOLDER)
    advice = cluster.plan().said("folder-overlap")
    assert "`clone/data: skip` under claim-routes and pass --accept folder-shared" in advice

    plan = cluster.plan(
        "--accept", "folder-shared", config={"claim-routes": {"clone/data": "skip"}}
    )

    assert (plan.errors, plan.routes) == (set(), {"data": "copy", "clone/data": "skip"})
    assert plan.volumes["clone/data"]["retain"]
    assert "(claim clone/data)" in plan.said("pv-shares-folder")


@pytest.mark.parametrize("options", [(), ("-n", "shop")])
@pytest.mark.parametrize("phase", ["Bound", "Released", "Failed"])
@pytest.mark.parametrize("path", [FOLDER, f"{FOLDER}/inner", EXPORT])
def test_a_neighbour_is_retained_whoever_made_it_and_whatever_is_selected(
    cluster, path, phase, options
):
    cluster.install()
    cluster.volume("data", path=FOLDER)
    claim, pv = cluster.volume("other/data", "theirs", "example.com/filer", path=path)
    if phase != "Bound":
        release(cluster, claim, pv, phase)

    plan = cluster.plan(*options)

    assert plan.volumes["other/data"]["retain"]
    assert [(f["object"], f["severity"]) for f in plan.findings("pv-shares-folder")] == [
        (f"PersistentVolume/{pv['metadata']['name']}", "warning")
    ]


def test_a_pv_that_names_the_folder_by_another_address_is_retained(cluster):
    cluster.install()
    cluster.volume("data", path=FOLDER)
    cluster.volume("other/data", server="192.0.2.9", path=FOLDER)

    assert cluster.plan("-n", "shop").volumes["other/data"]["retain"]


def test_the_provisioner_of_a_neighbour_is_not_retired(cluster):
    cluster.install()
    cluster.provisioner("theirs")
    cluster.volume("data", path=FOLDER)
    release(cluster, *cluster.volume("other/data", "theirs", "theirs", path=FOLDER))

    retired = cluster.plan("-n", "shop").json["legacy"]

    assert [old["provisioner"] for old in retired] == ["fuseim.pri/ifs"]


@pytest.mark.parametrize("user", ["claim", "inline mount", "claim missing from the dump"])
def test_no_advice_removes_a_folder_in_use(cluster, user):
    cluster.install()
    phase = "Bound" if "missing" in user else "Released"
    release(cluster, *cluster.volume("gone", path=FOLDER), phase)
    if user == "claim":
        cluster.volume("data", path=FOLDER)
    elif user == "inline mount":
        cluster.workload("web", {"nfs": {"server": SERVER, "path": FOLDER}})

    assert [f["fix"].split()[0] for f in cluster.plan().findings("unbound-volume")] == ["Keep"]


def test_doctor_warns_of_a_released_pv_that_would_archive_a_folder_in_use(cluster):
    cluster.install()
    cluster.volume("data", path=FOLDER)
    release(cluster, *cluster.volume("gone", path=FOLDER))

    assert "shop/data uses the same files" in cluster.text("doctor")
