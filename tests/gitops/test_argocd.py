"""Migrations under the real Argo CD, with self-heal and prune."""

import json

import pytest

from tests.gitops.repository import Repository, as_written
from tests.gitops.scenery import (
    CLASS,
    OLD_PROVISIONER,
    app,
    claim,
    codes,
    deployment,
    folders_of,
    storage,
    wait_until_healed,
    words,
)
from tests.lab import argocd, disks, scenes
from tests.lab.argocd import ArgoCD, application
from tests.lab.roles import shipped_logins
from tests.lab.scenes import manifest
from tests.lab.servers import FIRST_SERVER
from tests.operations.retiring.servers import static_volume, stray_folder
from tests.standins.launch import LOCAL_CLASS
from tests.workloads import scenery
from tests.workloads.scenery import NS, assert_writing_with_nothing_lost

SERVER_SIDE = {"argocd.argoproj.io/sync-options": "ServerSideApply=true"}
RESUME = ("apply", "--yes", "--until", "prepared")


def deploy(lab, argo, repository, name, *below):
    repository.commit()
    lab.api.create(application(repository, name))
    argo.wait_until_content(name, *below)


@pytest.mark.parametrize("major", [3, pytest.param(2, marks=pytest.mark.exhaustive)])
def test_an_app_its_claim_and_its_class_move_and_argo_cd_is_content(lab, major):
    argo = ArgoCD(lab, major)
    repository = Repository(lab, shop=[*storage(lab), *app(lab, "web", annotations=SERVER_SIDE)])
    deploy(lab, argo, repository, "shop")
    wait_until_healed(lab, "web")
    old, spec = folders_of(lab, "web"), argo.get("shop")["spec"]

    plan = lab.migrate("plan", "-o", "json").json
    assert ("awaits-git", CLASS) in codes(plan, "warning")
    applied = lab.migrate("apply", "--yes")

    assert folders_of(lab, "web") != old
    assert not argo.is_automated("shop")
    assert "Next: Argo CD is paused. Commit what `migrate manifests --git`" in words(applied)
    assert f"until it finds {CLASS} in Git" in words(lab.migrate("finalize", "--yes", expect=3))

    assert f"REPLACE {CLASS}" in repository.follow("shop")
    committed = json.dumps(repository.objects("shop"))
    assert "tracking-id" not in committed
    assert 'app.kubernetes.io/instance": "shop' not in committed
    lab.migrate("rollback", "--yes", "--all", "--sync-back")

    assert (folders_of(lab, "web"), argo.get("shop")["spec"]) == (old, spec)
    argo.wait_until_content("shop")

    lab.migrate("plan", "--refresh")
    lab.migrate("apply", "--yes", "--only", "shop.web")
    changes = lab.migrate("manifests", "--git", "-o", "json").json["changes"]
    assert [change for change in changes if change["action"] == "edit"] == []
    lab.migrate("finalize", "--yes")
    assert repository.follow("shop", finalized=True) == [f"REMOVE {OLD_PROVISIONER}"]
    argo.wait_until_content("shop")

    assert argo.get("shop")["spec"] == spec
    assert lab.api.get("Deployment", "nfs-client-provisioner", "default") is None
    repository.add("shop", claim("later"))
    repository.commit()
    argo.wait_until_content("shop")
    scenes.wait_bound(lab, NS, "later")
    wait_until_healed(lab, "web")
    assert folders_of(lab, "web") != old
    assert_writing_with_nothing_lost(lab, ["web"])


def one_after_the_other():
    """`second` is stopped only once `first`, under the same Application, has let go of it."""

    def wait_for(condition):
        return f"until {condition}; do sleep 0.2; done"

    first_is_done = "migrate status -o json | jq -e '.apps[0].state == \"migrated\"'"
    look = f"kubectl -n {argocd.NAMESPACE} get applications -o json >seen"
    hooks = {
        "shop.first": {"stop": wait_for("[ -e second-paused ]"), "start": "true"},
        "shop.second": {
            "stop": f"touch second-paused; {wait_for(first_is_done)}; {look}",
            "start": "true",
        },
    }
    return {"hooks": hooks}


@pytest.mark.exhaustive
@pytest.mark.parametrize("major", [3, 2])
def test_a_parent_is_paused_before_its_children_and_resumed_after_the_last(lab, major):
    argo = ArgoCD(lab, major)
    repository = Repository(lab, storage=storage(lab), shop=app(lab, "first") + app(lab, "second"))
    repository.add("root", application(repository, "storage"), application(repository, "shop"))
    names = ("root", "storage", "shop")
    deploy(lab, argo, repository, *names)
    before = [argo.get(name)["spec"] for name in names]
    lab.api.patch(argocd.APPLICATION, "shop", {"spec": {"syncPolicy": None}}, argocd.NAMESPACE)
    lab.wait("the parent to undo a pause of its child", lambda: argo.is_automated("shop"))
    planner, operator = shipped_logins(lab)

    config = scenery.write_config(lab, one_after_the_other())
    plan = lab.migrate("plan", "--config", config, "-o", "json", env=planner).json
    (awaiting,) = (f["message"] for f in plan["findings"] if f["code"] == "awaits-git")
    assert "Application/argocd/root, Application/argocd/storage paused" in awaiting
    lab.migrate(*RESUME, env=operator)
    assert [argo.is_automated(name) for name in names] == [False, False, True]
    repository.follow("storage")
    lab.migrate(*RESUME, env=operator)
    assert [argo.get(name)["spec"] for name in names] == before

    lab.migrate("apply", "--yes", "--parallel", "2", env=operator)

    seen = json.loads((lab.workdir / "seen").read_text())["items"]
    automated = [a["metadata"]["name"] for a in seen if a["spec"].get("syncPolicy")]
    assert automated == ["storage"]
    assert [argo.get(name)["spec"] for name in names] == before
    argo.wait_until_content(*names)
    assert all(scenery.has_moved(lab, name) for name in ("first", "second"))
    assert_writing_with_nothing_lost(lab, ["first", "second"])


@pytest.mark.exhaustive
@pytest.mark.parametrize("major", [3, 2])
def test_an_application_set_leaves_the_pause_alone_and_an_abort_waits_for_git(lab, major):
    argo = ArgoCD(lab, major, application_sets=True)
    repository = Repository(lab, storage=storage(lab), shop=app(lab, "web"))
    repository.commit()
    template = {
        "metadata": {"name": "{{name}}"},
        "spec": argocd.application_spec(repository, "{{name}}"),
    }
    generators = [{"list": {"elements": [{"name": "storage"}, {"name": "shop"}]}}]
    spec = {"generators": generators, "template": template}
    generator = scenery.create(lab, argocd.APPLICATION_SET, "all", spec, argocd.NAMESPACE)
    argo.wait_until_content("storage", "shop")
    lab.api.patch(argocd.APPLICATION, "shop", {"spec": {"syncPolicy": None}}, argocd.NAMESPACE)
    lab.wait("the set to undo a plain pause", lambda: argo.is_automated("shop"))
    objects = [generator, argo.get("storage"), argo.get("shop")]
    before = scenery.as_declared(lab, objects)

    lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT)
    lab.migrate("apply", "--yes")
    assert scenery.has_moved(lab, "web")
    assert (argo.is_automated("storage"), argo.is_automated("shop")) == (False, True)
    repository.follow("storage")
    lab.migrate("rollback", "--yes", "--all", "--sync-back")
    argo.wait_until_content("storage", "shop")

    assert "Revert what you committed" in words(lab.migrate("abort", "--yes", expect=1))
    assert not argo.is_automated("storage")
    repository.revert()
    lab.migrate("abort", "--yes")

    argo.wait_until_content("storage", "shop")
    assert scenery.as_declared(lab, objects) == before
    assert lab.api.get(*CLASS.split("/"))["provisioner"] == scenes.LEGACY_PROVISIONER
    assert lab.migrate("manifests", "--git", "-o", "json").json["changes"] == []
    assert_writing_with_nothing_lost(lab, ["web"])


@pytest.mark.exhaustive
def test_a_set_rolls_once_a_running_sync_has_ended(lab):
    argo = ArgoCD(lab)
    scenes.legacy_install(lab, running=False)
    claims = ["data-db-0", "data-db-1"]
    scenery.volumes(lab, *claims)
    db = manifest("apps/v1", "StatefulSet", "db", NS, spec=scenery.stateful("db", replicas=2))
    repository = Repository(lab, shop=[db])
    deploy(lab, argo, repository, "shop")
    lab.migrate("plan", "--rolling", "--nfs-path", scenery.NEW_EXPORT)
    lab.migrate("apply", "--yes", "--until", "staged")

    # This sync stays in its first wave for as long as the PVC has no class to bind it.
    waiting = claim("gate", annotations={"argocd.argoproj.io/sync-wave": "-1"})
    waiting["spec"]["storageClassName"] = ""
    repository.add("shop", waiting)
    repository.edit("StatefulSet/shop/db", "spec.revisionHistoryLimit", 3)
    repository.commit()
    argo.tell_of_commit("shop")
    lab.wait("the sync to begin", lambda: lab.api.get("PersistentVolumeClaim", "gate", NS))
    pods = lab.api.list("Pod", NS)
    applying = lab.spawn_migrate("apply", "--yes")
    lab.wait("migrate to wait", lambda: "waiting for the sync of" in applying.stderr, 120)
    assert [pod["metadata"]["uid"] for pod in lab.api.list("Pod", NS)] == [
        pod["metadata"]["uid"] for pod in pods
    ]
    stray_folder(lab, "/srv/nfs/gate")
    gate = {"nfs": {"server": FIRST_SERVER, "path": "/srv/nfs/gate"}}
    lab.api.create(static_volume("gate", gate)[0])
    applying.wait().expect(0)

    argo.wait_until_content("shop")
    assert argo.is_automated("shop")
    assert lab.api.get("StatefulSet", "db", NS)["spec"]["revisionHistoryLimit"] == 3
    assert all(scenery.has_moved(lab, name) for name in claims)
    assert_writing_with_nothing_lost(lab, claims)


@pytest.mark.exhaustive
def test_a_hand_written_volume_is_retained_in_git_and_its_claim_awaits_the_new_name(lab):
    argo = ArgoCD(lab)
    scenes.ensure_namespace(lab, NS)
    stray_folder(lab, "/srv/nfs/by-hand")
    pv, pinned = static_volume("web", {"nfs": {"server": FIRST_SERVER, "path": "/srv/nfs/by-hand"}})
    pv["spec"]["persistentVolumeReclaimPolicy"] = "Recycle"
    old = pv["metadata"]["name"]
    repository = Repository(lab, shop=[pv, pinned, deployment("web")])
    deploy(lab, argo, repository, "shop")
    options = ("--claim", "shop/web", "--nfs-path", scenery.NEW_EXPORT, "-o", "json")

    blocked = lab.migrate("plan", *options, expect=3).json
    assert codes(blocked, "error") == [("policy-in-git", f"PersistentVolume/{old}")]
    repository.edit(f"PersistentVolume/{old}", "spec.persistentVolumeReclaimPolicy", "Retain")
    repository.commit()
    argo.wait_until_content("shop")
    lab.migrate("plan", *options)

    def bound_once_followed():
        assert not argo.is_automated("shop")
        assert "EDIT PersistentVolumeClaim/shop/web" in repository.follow("shop")
        lab.migrate(*RESUME)
        assert argo.is_automated("shop")
        argo.wait_until_content("shop")
        assert_writing_with_nothing_lost(lab, ["web"])
        return scenes.pv_of(lab, NS, "web")["metadata"]["name"]

    lab.migrate("apply", "--yes")
    assert bound_once_followed() != old
    lab.migrate("rollback", "--yes", "--all", "--sync-back")
    assert bound_once_followed() == old


@pytest.mark.exhaustive
def test_a_class_may_be_committed_early_be_synced_by_hand_or_be_taken_over(lab):
    argo, repository = ArgoCD(lab), Repository(lab)
    names = ("early", "manual", "taken")
    for name in names:
        settings = {"class_name": name, "provisioner": f"example.com/{name}"}
        scenes.legacy_install(lab, name=name, running=False, **settings)
        repository.add(name, as_written(lab, "StorageClass", name))
    repository.commit()
    for name in names:
        lab.api.create(application(repository, name))
    argo.wait_until_content(*names)
    lab.api.patch(argocd.APPLICATION, "manual", {"spec": {"syncPolicy": None}}, argocd.NAMESPACE)
    classes = lab.migrate("plan", "-o", "json").json["classes"]
    (early,) = (move["manifest"] for move in classes if move["name"] == "early")
    for field in ("provisioner", "parameters"):
        repository.edit("StorageClass/early", field, early[field])
    repository.commit()
    argo.tell_of_commit("early")
    lab.wait(
        "the sync to fail",
        lambda: argo.get("early")["status"].get("operationState", {}).get("retryCount"),
    )

    assert "finds StorageClass/early, StorageClass/taken in Git" in words(lab.migrate(*RESUME))
    assert "labels" not in argo.get("manual")["metadata"]
    assert "finds StorageClass/taken in Git" in words(lab.migrate(*RESUME))
    assert argo.is_automated("early")
    argo.wait_until_content("early")

    on = {"spec": {"syncPolicy": {"automated": {}}}}
    lab.api.patch(argocd.APPLICATION, "taken", on, argocd.NAMESPACE)
    lab.migrate("finalize", "--yes")
    assert argo.get("taken")["spec"]["syncPolicy"] == argocd.SELF_HEAL


@pytest.mark.exhaustive
def test_a_change_of_class_and_size_keeps_argo_cd_paused_until_git_has_it(lab):
    argo = ArgoCD(lab, 3)
    disks.start_disks(lab)
    data = claim("web") | {"spec": disks.claim_spec()}
    scenes.ensure_namespace(lab, NS)
    repository = Repository(lab, shop=[data, deployment("web")])
    deploy(lab, argo, repository, "shop")
    (lab.workdir / "c.yaml").write_text(
        json.dumps(
            {"claim-classes": {f"{NS}/web": LOCAL_CLASS}, "claim-sizes": {f"{NS}/web": "2Gi"}}
        )
    )

    plan = lab.migrate("plan", "--claim", f"{NS}/web", "--config", "c.yaml", "-o", "json").json
    assert ("awaits-git", f"PersistentVolumeClaim/{NS}/web") in codes(plan, "warning")
    applied = lab.migrate("apply", "--yes")

    assert "Commit what `migrate manifests --git`" in words(applied)
    assert not argo.is_automated("shop")
    moved = folders_of(lab, "web")
    assert repository.follow("shop") == [f"EDIT PersistentVolumeClaim/{NS}/web"]
    lab.migrate(*RESUME)
    assert argo.is_automated("shop")
    argo.wait_until_content("shop")
    assert folders_of(lab, "web") == moved
    assert_writing_with_nothing_lost(lab, ["web"])
