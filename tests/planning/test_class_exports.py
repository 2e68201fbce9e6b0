"""Which export a class's new volumes go to."""

import pytest

from tests.planning.clusters import CLASS, EXPORT, SERVER

OTHER = "192.0.2.9"


def export_of(plan, name=CLASS):
    provisioner = plan.classes[name]["provisioner"]
    (install,) = (i for i in plan.json["installs"] if i["provisioner"] == provisioner)
    return install["server"], install["path"]


@pytest.mark.parametrize("other", [(OTHER, EXPORT), (OTHER, f"{EXPORT}/bulk"), (SERVER, "/bulk")])
def test_each_class_follows_its_volumes_where_two_provisioners_share_a_name(cluster, other):
    cluster.install()
    cluster.provisioner(server=other[0], path=other[1])
    cluster.storage_class("bulk")
    cluster.volume("db")
    cluster.volume("media", "bulk", server=other[0], export=other[1])

    plan = cluster.plan()

    assert (export_of(plan), export_of(plan, "bulk")) == ((SERVER, EXPORT), other)
    assert len(plan.findings("class-export-differs")) == 2


@pytest.mark.parametrize("options", [(), ("-n", "blog")])
def test_a_class_follows_its_volumes_though_the_provisioner_names_another_server(cluster, options):
    cluster.install()
    cluster.volume("data", server=OTHER)
    cluster.claim("blog/waiting")

    plan = cluster.plan(*options)

    assert export_of(plan) == (OTHER, EXPORT)
    assert f"serves {SERVER}:{EXPORT}" in plan.said("class-export-differs")


def test_the_provisioner_decides_between_the_exports_of_the_volumes(cluster):
    cluster.install()
    cluster.volume("a", server=OTHER)
    cluster.volume("b")

    plan = cluster.plan()

    assert (plan.errors, export_of(plan)) == (set(), (SERVER, EXPORT))
    assert plan.findings("class-export-differs")


@pytest.mark.parametrize(
    ("provisioners", "volumes"),
    [([SERVER, OTHER], []), ([SERVER, OTHER], [SERVER, OTHER]), ([], [SERVER, OTHER])],
)
def test_an_export_that_cannot_be_told_blocks_until_it_is_named(cluster, provisioners, volumes):
    cluster.storage_class()
    for server in provisioners:
        cluster.provisioner(server=server)
    for number, server in enumerate(volumes):
        cluster.volume(f"data{number}", server=server)

    blocked = cluster.plan()
    named = cluster.plan("--source-class", CLASS, "--nfs-server", OTHER, "--nfs-path", EXPORT)

    assert (blocked.errors, blocked.classes) == ({"class-export-unknown"}, {})
    assert "--nfs-path" in blocked.said("class-export-unknown")
    assert (named.errors, export_of(named)) == (set(), (OTHER, EXPORT))


def test_the_parent_of_a_nested_folder_is_not_taken_for_the_export(cluster):
    cluster.storage_class(parameters={"pathPattern": "${.PVC.namespace}/${.PVC.name}"})
    cluster.volume("data", path=f"{EXPORT}/shop/data")

    assert cluster.plan().errors == {"class-export-unknown"}
    assert export_of(cluster.plan("--nfs-path", EXPORT)) == (SERVER, EXPORT)
