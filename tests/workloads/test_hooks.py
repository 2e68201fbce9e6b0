"""Hooks, and pods that will not go."""

import pytest
import yaml

from tests.lab import scenes, writers
from tests.workloads import scenery
from tests.workloads.scenery import NS, create, replicated


@pytest.mark.exhaustive
def test_a_failing_hook_or_a_stuck_pod_leaves_its_app_running_where_it_was(lab):
    scenes.legacy_install(lab, running=False)
    names = ["hooked", "stuck"]
    scenery.volumes(lab, *names)
    objects = [create(lab, "apps/v1/Deployment", name, replicated(name)) for name in names]
    writers.wait_writing(lab, NS, *names)
    (pod,) = lab.api.list("Pod", NS, labels="app=stuck")
    # A stand-in for a stale handle: either way the pod stays Terminating.
    scenery.patch(lab, pod, {"metadata": {"finalizers": ["example.com/stale-handle"]}})
    before = scenery.as_declared(lab, objects)

    kubeconfig = yaml.safe_load((lab.home / ".kube/config").read_text())
    context = kubeconfig["current-context"]
    (lab.workdir / "kubeconfig").write_text(yaml.dump(kubeconfig | {"current-context": "other"}))
    access = ["--kubeconfig", "kubeconfig", "--context", context]
    report = "$NFS_MIGRATOR_APP $NFS_MIGRATOR_CLAIMS $NFS_MIGRATOR_CONTEXT"
    hooks = {
        "stop": f"echo {report} $(cd /; kubectl -n {NS} get deploy hooked -o name) >log; exit 7",
        "start": "echo started >>log",
    }
    lab.migrate(
        "plan", "--config", scenery.write_config(lab, {"hooks": {"shop.hooked": hooks}}), *access
    )
    lab.migrate("apply", "--yes", "--until", "staged", *access)

    failed = lab.migrate("apply", "--yes", "--timeout", "8s", *access, expect=1)

    said = " ".join(failed.stderr.split())
    assert "The stop hook of shop.hooked exited with 7" in said
    assert f"Pod/shop/{pod['metadata']['name']} is terminating on node lab" in said
    assert (lab.workdir / "log").read_text().splitlines() == [
        f"shop.hooked shop/hooked {context} deployment.apps/hooked",
        "started",
    ]
    scenery.assert_writing_with_nothing_lost(lab, names)
    assert not any(scenery.has_moved(lab, name) for name in names)
    assert scenery.as_declared(lab, objects) == before


@pytest.mark.exhaustive
def test_a_start_hook_can_be_mended_in_mid_cutover(lab):
    scenes.legacy_install(lab, running=False)
    scenery.volumes(lab, "web")
    create(lab, "apps/v1/Deployment", "web", replicated("web"))
    writers.wait_writing(lab, NS, "web")

    def starting_with(command):
        hooks = {"shop.web": {"stop": "true", "start": command}}
        return "--config", scenery.write_config(lab, {"hooks": hooks})

    lab.migrate("plan", *starting_with("false"))
    assert "start hook" in lab.migrate("apply", "--yes", expect=1).stderr
    lab.migrate("plan", "--refresh", *starting_with("touch started"))
    resumed = lab.migrate("apply", "--resume", "--yes", "-o", "json")

    assert scenery.states(resumed) == {"web": "migrated"}
    assert (lab.workdir / "started").exists()
    scenery.assert_writing_with_nothing_lost(lab, ["web"])
