"""A twin's manifests apply unchanged after the move, with Helm and with the real Argo CD."""

import pytest

from tests.gitops.repository import Repository
from tests.gitops.scenery import app, wait_until_healed, words
from tests.lab import scenes, writers
from tests.lab.argocd import ArgoCD, application
from tests.lab.second_cluster import NEW_CONTEXT, add_second_cluster
from tests.lab.servers import NEW_EXPORT
from tests.safety.twin_scene import start_new_class
from tests.workloads.scenery import NS
from tests.workloads.test_next_week import CHARTS, install

pytestmark = pytest.mark.exhaustive
TO_NEW = ("--dest-context", NEW_CONTEXT)


def test_argo_cd_heals_both_sides_and_only_one_app_runs(lab):
    new = add_second_cluster(lab)
    scenes.legacy_install(lab, running=False)
    repository = Repository(lab, shop=app(lab, "web"))
    repository.commit()
    scenes.ensure_namespace(new, NS)
    old_argo, new_argo = ArgoCD(lab), ArgoCD(new, ports_from=8179)
    for cluster in (lab, new):
        cluster.api.create(application(repository, "shop"))
    old_argo.wait_until_content("shop")
    wait_until_healed(lab, "web")
    new.wait("the twin", lambda: new.api.list("Pod", NS))

    lab.migrate("plan", *TO_NEW, "--nfs-path", NEW_EXPORT)
    applied = lab.migrate("apply", "--yes")

    assert "Application/argocd/shop stays paused" in words(applied)
    assert (old_argo.is_automated("shop"), new_argo.is_automated("shop")) == (False, True)
    new_argo.wait_until_content("shop")
    wait_until_healed(new, "web")
    assert lab.api.list("Pod", NS) == []
    assert writers.lost_writes(new, NS, "web") == []

    lab.migrate("rollback", "--all", "--sync-back", "--yes")

    assert (old_argo.is_automated("shop"), new_argo.is_automated("shop")) == (True, False)
    old_argo.wait_until_content("shop")
    assert new.api.list("Pod", NS) == []
    assert writers.lost_writes(lab, NS, "web") == []


def test_a_release_is_upgraded_whether_it_was_installed_before_the_move_or_after(lab):
    new = add_second_cluster(lab)
    scenes.legacy_install(lab, running=False)
    start_new_class(new)
    claims = install(lab, ["helm3", "helm4"])
    scenes.ensure_namespace(new, NS)

    def deploy(name, *more):
        chart = [name, CHARTS / "app", "-n", NS, "--kube-context", NEW_CONTEXT, *more]
        lab.run([lab.helm(int(name[-1])), "upgrade", "--install", *chart])

    deploy("helm4")
    lab.migrate("plan", *TO_NEW, "--accept", "no-twin")
    lab.migrate("apply", "--yes", "--parallel", "4")

    for name in ("helm3", "helm4"):
        deploy(name)
        deploy(name, "--set=tier=two")
        scenes.wait_ready(new, "Deployment", NS, name)
        scenes.wait_ready(new, "StatefulSet", NS, f"{name}-db")
    for claim in claims:
        assert (scenes.folder_of(new, NS, claim) / "kept").read_text() == claim
