"""What a dump cannot show, and where migrate's own pods may run."""

import pytest

from tests.lab import argocd, scenes, writers
from tests.lab.admission import house_rule
from tests.lab.roles import shipped_logins
from tests.lab.scenes import RBAC, manifest
from tests.routes.scenarios import SCENARIOS
from tests.workloads import scenery
from tests.workloads import standin_controllers as standins
from tests.workloads.scenery import NS, create

SCC = "security.openshift.io/v1/SecurityContextConstraints"


def blockers(lab, *options):
    preview = lab.migrate("apply", "--dry-run", "-o", "json", *options, expect=3).json
    return {f["code"]: f["fix"] for f in preview["findings"] if f["severity"] == "error"}


@pytest.mark.exhaustive
def test_a_plan_from_a_dump_is_checked_again_and_so_are_migrates_own_pods(lab):
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(lab, NS, "web")
    dump = lab.kubectl("get", "pv,pvc,sc,nodes,ns,pods,deploy", "-A", "-o", "json").stdout
    (lab.workdir / "dump.json").write_text(dump)
    lab.migrate("plan", "-f", "dump.json", "--node-selector", "disk=none")
    argocd.define(lab)
    standins.define(lab, SCC, scope="Cluster")
    from_the_hub = {"argocd.argoproj.io/tracking-id": "root:/:/"}
    here = {"destination": {"name": "in-cluster"}}
    application = create(lab, argocd.APPLICATION, "storage", here, annotations=from_the_hub)
    listed = {"group": "storage.k8s.io", "kind": "StorageClass", "name": scenes.LEGACY_CLASS}
    scenery.patch(lab, application, {"status": {"resources": [listed]}})
    lab.api.create(manifest(*SCC.rsplit("/", 1), "hostmount-anyuid", volumes=["nfs"]))
    by_argo = ("label", "-n", NS, "pvc", "web", "team=a", "--field-manager", "argocd-controller")
    lab.kubectl(*by_argo)

    found = blockers(lab)

    assert set(found) == {"class-in-git", "manager-unreachable", "no-node-fits", "pod-not-admitted"}
    assert (
        "oc adm policy add-scc-to-user hostmount-anyuid -z nfs-subdir-" in found["pod-not-admitted"]
    )
    use = {"apiGroups": ["security.openshift.io"], "resources": ["*"], "verbs": ["use"]}
    lab.api.create(manifest(f"{RBAC}/v1", "ClusterRole", "scc", rules=[use]))
    lab.kubectl(
        "create", "clusterrolebinding", "scc", "--clusterrole=scc", "--group=system:serviceaccounts"
    )
    assert "pod-not-admitted" not in blockers(lab)


@pytest.mark.exhaustive
def test_a_pod_that_openshift_refuses_after_preflight_fails_at_once_with_the_command(lab):
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(lab, NS, "web")
    lab.migrate("plan")
    prepare = ("apply", "--yes", "--until", "prepared")
    # A stand-in for OpenShift's admission. Only a controller's pods have a generated name.
    refusal = "unable to validate against any security context constraint"
    pod = manifest("v1", "Pod", "probe", NS, spec=scenes.idle_pod("web"))
    pod["metadata"]["generateName"] = "probe-"

    with house_rule(lab, "pods", "!has(object.metadata.generateName)", pod, refusal):
        failed = lab.migrate(*prepare, expect=1).stderr

    assert "OpenShift refuses the pods of Deployment" in failed
    assert "oc adm policy add-scc-to-user hostmount-anyuid -z nfs-subdir-" in failed
    lab.migrate(*prepare)


@pytest.mark.exhaustive
def test_a_temporary_claim_lacks_the_label_that_argo_tracks_by_under_any_key(lab):
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(lab, NS, "web")
    argocd.define(lab)
    application = create(lab, argocd.APPLICATION, "site", {"destination": {"name": "in-cluster"}})
    listed = {"kind": "PersistentVolumeClaim", "name": "web", "namespace": NS}
    scenery.patch(lab, application, {"status": {"resources": [listed]}})
    lab.kubectl("label", "-n", NS, "pvc", "web", "example.com/app=site", "tier=gold")

    lab.migrate("plan")
    lab.migrate("apply", "--yes", "--until", "staged")

    def claims_with(label):
        return len(lab.api.list("PersistentVolumeClaim", NS, labels=label))

    assert (claims_with("tier"), claims_with("example.com/app")) == (2, 1)


@pytest.mark.exhaustive
def test_on_a_tainted_node_jobs_and_verify_run_and_a_pod_with_no_place_fails_at_once(lab):
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(lab, NS, "web", files={"kept": "x"})
    tolerant = {
        "spec": {
            "template": {"spec": {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}}
        }
    }
    lab.api.patch("Deployment", "nfs-client-provisioner", tolerant, "default")
    lab.kubectl("taint", "node", "lab", "dedicated=storage:NoSchedule")
    try:
        lab.migrate("plan", "--mover", "job", "--toleration", "", "--accept", "no-node-fits")
        assert "fits no node" in lab.migrate("apply", "--yes", expect=3).stderr
        lab.migrate("plan", "--mover", "job")
        lab.migrate("apply", "--yes")
        lab.migrate("verify", "--yes")
        lab.migrate("verify", "--yes", "--class", scenes.LEGACY_CLASS)
    finally:
        lab.kubectl("taint", "node", "lab", "dedicated-")


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["copy-csi", "copy-ganesha"])
def test_the_shipped_role_installs_each_successor_where_subdir_was(lab, name):
    scenario = SCENARIOS[name]
    scenario.build(lab)
    login = shipped_logins(lab)[1]
    lab.migrate("plan", "--out", "first.yaml", env=login)
    lab.migrate("apply", "first.yaml", "--yes", "--until", "prepared", env=login)
    lab.migrate("abort", "first.yaml", "--yes", env=login)

    lab.migrate("plan", *scenario.arguments, "--accept", "csi-cannot-archive", env=login)
    assert "now enforces privileged" in lab.migrate("apply", "--yes", env=login).stderr
    writers.wait_writing(lab, NS, "data")
    assert writers.lost_writes(lab, NS, "data") == []
