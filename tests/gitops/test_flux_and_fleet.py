"""Migrations under stand-ins for the controllers of Flux and Fleet."""

import pytest

from tests.gitops import standins
from tests.gitops.scenery import app, wait_until_healed
from tests.gitops.standins import FLEET_NAMESPACE
from tests.lab import scenes, writers
from tests.lab.roles import shipped_logins
from tests.lab.scenes import manifest
from tests.workloads import scenery
from tests.workloads.scenery import NS, create

# As Fleet's own `SafeConcatName` cuts it: the hash is the start of the whole id's SHA-256.
LONG_BUNDLE = "production-apps-charts-wiki-js"
ITS_SET_ID = "default-production-apps-charts-wiki-js-cattle-fleet-local-94bff"


def move_and_compare(lab, names, managers):
    for name in names:
        lab.wait(f"{name} to be deployed", lambda n=name: lab.api.get("Deployment", n, NS))
        wait_until_healed(lab, name)
    writers.wait_writing(lab, NS, *names)
    before = scenery.as_declared(lab, managers)
    planner, operator = shipped_logins(lab)

    lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT, env=planner)
    lab.migrate("apply", "--yes", "--parallel", "1", env=operator)

    assert [name for name in names if not scenery.has_moved(lab, name)] == []
    for name in names:
        wait_until_healed(lab, name)
    assert scenery.as_declared(lab, managers) == before
    scenery.assert_writing_with_nothing_lost(lab, names)


@pytest.mark.exhaustive
def test_flux_is_suspended_from_the_outside_in_and_its_reconciliation_is_waited_for(lab):
    scenes.legacy_install(lab, running=False)
    standins.define_flux(lab)
    plain, charted = app(lab, "first") + app(lab, "second"), app(lab, "charted")
    source = {"kind": "GitRepository", "name": "all"}
    everything = create(
        lab, standins.KUSTOMIZATION, "all", {"interval": "1s", "prune": True, "sourceRef": source}
    )
    spec = {
        "interval": "1s",
        "suspend": False,
        "chart": {"spec": {"chart": "charted", "sourceRef": source}},
        "driftDetection": {"mode": "enabled"},
    }
    release = manifest(*standins.HELM_RELEASE.rsplit("/", 1), "charted", NS, spec=spec)
    lab.api.apply(release, "kustomize-controller")

    with standins.running(
        standins.kustomize_controller(lab, everything, [*plain, release]),
        standins.helm_controller(lab, release, charted),
    ):
        move_and_compare(lab, ["first", "second", "charted"], [everything, release])


@pytest.mark.exhaustive
def test_fleet_is_paused_down_to_its_agent_whatever_made_the_bundle(lab):
    scenes.legacy_install(lab, running=False)
    scenes.ensure_namespace(lab, FLEET_NAMESPACE)
    standins.define_fleet(lab)
    managers, controllers = [], []
    for name, kind, label, bundle_name, set_id in (
        ("wiki", standins.GIT_REPO, "repo-name", LONG_BUNDLE, ITS_SET_ID),
        ("blog", standins.HELM_OP, "fleet-helm-name", "blog", "default-blog"),
    ):
        source = create(lab, kind, name, {}, FLEET_NAMESPACE)
        labels = {f"fleet.cattle.io/{label}": name}
        bundle = create(lab, standins.BUNDLE, bundle_name, {}, FLEET_NAMESPACE, labels=labels)
        deployment = create(lab, standins.BUNDLE_DEPLOYMENT, bundle_name, {}, FLEET_NAMESPACE)
        managers += [source, bundle, deployment]
        controllers += [
            standins.fleet_controllers(lab, source, bundle, deployment),
            standins.fleet_agent(lab, deployment, set_id, app(lab, name)),
        ]

    with standins.running(*controllers):
        move_and_compare(lab, ["wiki", "blog"], managers)
