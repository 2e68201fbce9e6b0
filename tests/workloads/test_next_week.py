"""After a migration, Helm and kubectl go on working with the charts and manifests as they were."""

from pathlib import Path

import pytest

from tests.lab import scenes
from tests.lab.roles import shipped_logins
from tests.lab.scenes import LEGACY_CLASS, manifest
from tests.workloads import scenery
from tests.workloads.scenery import NS

CHARTS = Path(__file__).parent / "charts"
PVC = "PersistentVolumeClaim"


def provision_by_hand(lab, name):
    """What the legacy provisioner did for a claim while it still worked."""
    claim = lab.wait(f"the claim {name}", lambda: lab.api.get(PVC, name, NS))
    pv = f"pvc-{claim['metadata']['uid']}"
    path = f"{scenes.DEFAULT_INSTALL.export}/{NS}-{name}-{pv}"
    lab.path(path).mkdir(parents=True)
    (lab.path(path) / "kept").write_text(name)
    spec = {
        "accessModes": claim["spec"]["accessModes"],
        "capacity": claim["spec"]["resources"]["requests"],
        "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
        "nfs": {"server": scenes.DEFAULT_INSTALL.server, "path": path},
        "persistentVolumeReclaimPolicy": "Delete",
        "storageClassName": LEGACY_CLASS,
    }
    notes = {"annotations": {"pv.kubernetes.io/provisioned-by": scenes.LEGACY_PROVISIONER}}
    lab.api.create(manifest("v1", "PersistentVolume", pv, metadata=notes, spec=spec))


def deploy(lab, name, *values):
    """Installs or upgrades the chart, with the tool that `name` stands for."""
    chart = [name, CHARTS / "app", "-n", NS, *(f"--set={value}" for value in values)]
    if name.startswith("helm"):
        lab.run([lab.helm(int(name[-1])), "upgrade", "--install", *chart])
        return
    rendered = lab.run([lab.helm(3), "template", *chart]).stdout
    side = ["--server-side"] if name == "server-side" else []
    lab.kubectl("apply", "-n", NS, *side, "-f", "-", input=rendered)


def install(lab, names):
    scenes.ensure_namespace(lab, NS)
    claims = [claim for name in names for claim in (name, f"data-{name}-db-0")]
    for name in names:
        deploy(lab, name)
    for claim in claims:
        provision_by_hand(lab, claim)
    for name in names:
        scenes.wait_ready(lab, "Deployment", NS, name)
        scenes.wait_ready(lab, "StatefulSet", NS, f"{name}-db")
    return claims


@pytest.mark.exhaustive
def test_charts_and_manifests_still_apply_and_a_deleted_class_is_put_back(lab):
    tools = ["helm3", "helm4", "client-side", "server-side"]
    lab.run([lab.helm(3), "install", "old", CHARTS / "legacy"])
    claims = install(lab, tools)
    planner, operator = shipped_logins(lab)

    plan = lab.migrate("plan", "--nfs-path", scenery.NEW_EXPORT, "-o", "json", env=planner).json
    (warning,) = (finding for finding in plan["findings"] if finding["code"] == "class-in-helm")
    assert "Helm release default/old" in warning["message"]
    lab.migrate("apply", "--yes", "--parallel", "8", env=operator, timeout=360)

    bound = {claim: scenes.pv_of(lab, NS, claim)["metadata"]["uid"] for claim in claims}
    for tool in tools:
        # Before any unchanged apply, which would win back the fields that this one changes.
        deploy(lab, tool, "tier=two", "replicas=0")
        assert lab.api.get(PVC, tool, NS)["metadata"]["labels"]["tier"] == "two"
        if tool.startswith("helm"):
            lab.run([lab.helm(int(tool[-1])), "rollback", tool, "1", "-n", NS])
        deploy(lab, tool)
        assert lab.api.get(PVC, tool, NS)["metadata"]["labels"]["tier"] == "one"
    for claim in claims:
        assert scenery.has_moved(lab, claim)
        assert scenes.pv_of(lab, NS, claim)["metadata"]["uid"] == bound[claim]
        assert (scenes.folder_of(lab, NS, claim) / "kept").read_text() == claim

    assert "Helm release default/old" in lab.migrate("finalize", "--yes", env=operator).stderr
    handed_over = lab.api.get("StorageClass", LEGACY_CLASS)
    lab.run([lab.helm(3), "uninstall", "old"])
    assert lab.api.get("StorageClass", LEGACY_CLASS) is None
    assert "is missing" in lab.migrate("finalize", "--yes", env=operator).stderr
    put_back = lab.api.get("StorageClass", LEGACY_CLASS)
    assert put_back | {"metadata": None} == handed_over | {"metadata": None}

    deploy(lab, "helm4", "replicas=2")
    scenes.wait_ready(lab, "StatefulSet", NS, "helm4-db")
    assert scenery.has_moved(lab, "data-helm4-db-1")
