"""A StatefulSet that moves one pod at a time."""

import base64
import json
import re
import ssl
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import pytest

from tests.lab import etcd, scenes, writers
from tests.lab.admission import ADMISSION
from tests.lab.api import ApiError
from tests.lab.roles import shipped_logins
from tests.lab.servers import NEW_EXPORT
from tests.operations.runbook.test_commands import blocks_by_hand, run_blocks
from tests.operations.webhook import serving
from tests.safety.effects import Point, beginning_of
from tests.safety.launcher import KILLED, Launch

SLOW = pytest.mark.exhaustive
NS = "shop"
DEFAULT_PLAN = ("plan", "--nfs-path", NEW_EXPORT)
PLAN = (*DEFAULT_PLAN, "--rolling")


def run(lab, *args, expect=0, **options):
    return Launch(
        lab, [*args, *["--yes"] * (args[0] in ("apply", "rollback", "finalize"))], **options
    ).expect(expect)


def on_new_volumes(lab, namespace):
    names = (
        claim["metadata"]["name"] for claim in lab.api.list("PersistentVolumeClaim", namespace)
    )
    own = (name for name in names if name[-1].isdigit() and name[-2] == "-")
    return [name for name in own if NEW_EXPORT in str(scenes.folder_of(lab, namespace, name))]


def pod_uids(lab):
    return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in lab.api.list("Pod", NS)}


def as_declared(lab):
    """With the owners of its claims, where its own uid reads as `the set`."""
    found = lab.api.get("StatefulSet", "db", NS)
    kept = {
        k: found["metadata"].get(k)
        for k in ("labels", "annotations", "ownerReferences", "finalizers")
    }
    owners = {
        claim["metadata"]["name"]: claim["metadata"].get("ownerReferences")
        for claim in lab.api.list("PersistentVolumeClaim", NS)
        if re.fullmatch(r"\w+-db-\d", claim["metadata"]["name"])
    }
    return json.dumps([kept, found["spec"], owners], sort_keys=True).replace(
        found["metadata"]["uid"], "the set"
    )


def assert_nothing_lost(lab, claims):
    scenes.wait_ready(lab, "StatefulSet", NS, "db")
    writers.wait_writing(lab, NS, *claims)
    assert [claim for claim in claims if writers.lost_writes(lab, NS, claim)] == []


@SLOW
def test_etcd_serves_throughout_a_move_and_a_rollback(lab):
    scenes.legacy_install(lab, running=False)
    etcd.start_members(lab)
    _, login = shipped_logins(lab)
    whole = run(lab, "plan", "--no-rolling", "--nfs-path", NEW_EXPORT).stdout
    assert "budget-broken  PodDisruptionBudget/kv/etcd" in whole
    asked = " ".join(
        run(lab, "apply", "--only", "kv/data-etcd-1", "--dry-run", "-o", "json").json["summary"]
    )
    assert "--only kv/data-etcd-1 selects all of kv.etcd" in asked
    assert "kv.etcd breaks PodDisruptionBudget/kv/etcd" in asked
    assert "kv.etcd: etcd-2, etcd-1, etcd-0" in run(lab, *DEFAULT_PLAN, env=login).stdout

    with etcd.Client(lab).writing() as client:
        run(lab, "apply", env=login)
        assert len(on_new_volumes(lab, "kv")) == 3
        run(lab, "rollback", "--all", "--sync-back", env=login)
        assert on_new_volumes(lab, "kv") == []

    assert client.most_down == 1
    assert len(client.acknowledged) > 100
    assert [client.lost_writes(member) for member in etcd.MEMBERS] == [set()] * 3
    first, *others = client.hashes()
    assert others == [first, first]


def two_templates(lab, replicas, first=0, **spec):
    """With one more pair of claims, left by a pod that was scaled away."""
    claims = [f"{t}-db-{n}" for t in ("data", "wal") for n in range(first, first + replicas + 1)]
    scenes.legacy_install(lab, running=False)
    for claim in claims:
        scenes.legacy_volume(lab, NS, claim)
    wanted = {"accessModes": ["ReadWriteMany"], "storageClassName": scenes.LEGACY_CLASS}
    wanted["resources"] = {"requests": {"storage": "1Gi"}}
    labels = {"labels": {"app": "db"}}
    spec |= {
        "replicas": replicas,
        "serviceName": "db",
        "selector": {"matchLabels": {"app": "db"}},
        "template": {"metadata": labels, "spec": writers.writer_pod(NS, templates=["data", "wal"])},
        "volumeClaimTemplates": [
            {"metadata": {"name": t}, "spec": wanted} for t in ("data", "wal")
        ],
    }
    owner = lab.api.create(scenes.manifest("v1", "ConfigMap", "owner", NS))
    owners = [
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    ]
    metadata = labels | {"ownerReferences": owners}
    lab.api.create(
        scenes.manifest("apps/v1", "StatefulSet", "db", NS, metadata=metadata, spec=spec)
    )
    etcd.budget(lab, NS, "db", maxUnavailable=1)
    written = [claim for claim in claims if not claim.endswith(str(first + replicas))]
    scenes.wait_ready(lab, "StatefulSet", NS, "db")
    writers.wait_writing(lab, NS, *written)
    return written


MODERN = {
    "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete", "whenScaled": "Retain"},
    "ordinals": {"start": 4},
    "minReadySeconds": 2,
    "updateStrategy": {"type": "OnDelete"},
}


@pytest.mark.parametrize(
    ("lab", "first", "spec"),
    [("1.34.3", 4, MODERN), ("1.20.3", 0, {})],
    indirect=["lab"],
)
@SLOW
def test_a_half_moved_set_is_shown_and_finished_and_ends_as_it_was(lab, first, spec):
    claims = two_templates(lab, 2, first, **spec)
    low, high = f"db-{first}", f"db-{first + 1}"
    declared, before = as_declared(lab), pod_uids(lab)
    run(lab, *PLAN)

    run(lab, "apply", "--only", f"{NS}/data-{high}")
    half_way = pod_uids(lab)
    assert (half_way[low] == before[low], half_way[high] == before[high]) == (True, False)
    (shown,) = run(lab, "status", "-o", "json").json["apps"]
    assert (shown["name"], shown["state"], shown["down"]) == ("shop.db", "half-moved", False)
    assert as_declared(lab) == declared

    kills = {f"shop.db/{low}": [Point("after", "swap", "DELETE persistentvolumeclaims")]}
    run(lab, "apply", kills=kills, expect=KILLED)
    lab.kubectl("delete", "lease", "-n", "nfs-migrator", "nfs-migrator")
    assert f"Down or failed: shop.db/{low}." in run(lab, "status", "--check", expect=1).stderr
    run(lab, "apply", "--resume")

    assert pod_uids(lab)[high] == half_way[high]
    assert len(on_new_volumes(lab, NS)) == 6
    assert_nothing_lost(lab, claims)
    assert as_declared(lab) == declared
    assert f"| shop.db/{low} |" in run(lab, "runbook").stdout
    run(lab, "finalize")
    assert len(lab.api.list("PersistentVolume")) == 6


@SLOW
def test_no_pod_is_stopped_while_another_is_unhealthy_or_the_budget_is_spent(lab):
    scenes.legacy_install(lab, running=False)
    pod = writers.writer_pod(NS, templates=["data"])
    probe = {"exec": {"command": ["test", "!", "-e", "/data/sick"]}, "periodSeconds": 1}
    pod["containers"][0]["readinessProbe"] = probe | {"failureThreshold": 1}
    template = {"metadata": {"labels": {"app": "db"}}, "spec": pod}
    volumes = writers.writing_statefulset(lab, NS, "db", replicas=3, template=template)
    run(lab, *PLAN)
    run(lab, "apply", "--until", "staged")
    before = pod_uids(lab)

    (volumes[0].folder / "sick").touch()
    lab.kubectl("wait", "-n", NS, "pod/db-0", "--for=condition=Ready=false")
    said = run(lab, "apply", "--timeout", "5s", expect=1).stderr
    assert "for the turn of Pod/shop/db-2: the pod db-0" in said

    (volumes[0].folder / "sick").unlink()
    etcd.budget(lab, NS, "db", minAvailable=3)
    scenes.wait_ready(lab, "StatefulSet", NS, "db")
    refused = run(lab, "apply", "--resume", expect=3)
    assert " ".join(refused.stderr.split()).count("never allows a disruption") == 1

    spec = {"containers": [{"name": "idle", "image": "none"}], "nodeSelector": {"no": "such-node"}}
    spare = scenes.manifest("v1", "Pod", "spare", NS, spec=spec)
    spare["metadata"]["labels"] = {"app": "db"}
    lab.api.create(spare)
    said = run(lab, "apply", "--resume", "--timeout", "5s", expect=1).stderr
    assert "PodDisruptionBudget/shop/db allows no disruption" in said

    lab.kubectl("delete", "-n", NS, "pdb/db", "pod/spare")
    run(lab, "apply", "--max-downtime", "0.1s", expect=5)
    assert (pod_uids(lab), on_new_volumes(lab, NS)) == (before, [])


@SLOW
def test_a_pod_that_fails_its_check_goes_back_and_the_rest_stay(lab):
    scenes.legacy_install(lab, running=False)
    claims = [volume.claim for volume in writers.writing_statefulset(lab, NS, "db", replicas=3)]
    hooks = {"shop.db": {"check": "[ $NFS_MIGRATOR_APP/$NFS_MIGRATOR_POD != shop.db/db-1 ]"}}
    (lab.workdir / "config.yaml").write_text(json.dumps({"hooks": hooks, "rolling": ["shop.db"]}))
    run(lab, "plan", "--config", "config.yaml", "--nfs-path", NEW_EXPORT, "--dest-class", "new")
    declared, before = as_declared(lab), pod_uids(lab)

    # The check is tried for this long, but so is every other wait. A pod whose claim has just
    # been bound may wait 35 s for the lab's scheduler, and that must not fail db-2.
    failed = run(lab, "apply", "--rollback-on-failure", "--timeout", "50s", expect=1)

    assert "The check hook of shop.db/db-1 exited with 1" in failed.stderr, str(failed)
    assert (on_new_volumes(lab, NS), pod_uids(lab)["db-0"]) == (["data-db-2"], before["db-0"])
    run(lab, "plan", "--refresh")
    run(lab, "rollback", "--only", "shop.db", "--sync-back")
    assert (on_new_volumes(lab, NS), pod_uids(lab)["db-0"]) == ([], before["db-0"])
    assert as_declared(lab) == declared
    assert_nothing_lost(lab, claims)


@SLOW
def test_the_runbooks_appendix_brings_a_stopped_pod_back(lab):
    claims = two_templates(lab, 2)
    run(lab, *PLAN)
    kills = {"shop.db/db-1": [beginning_of("swap")]}
    run(lab, "apply", kills=kills, expect=KILLED)
    blocks = blocks_by_hand(lab)

    script = "".join(block for block, _ in blocks).replace("APP=shop.db", "APP=shop.db/db-1")
    assert "statefulset.apps/db created" in run_blocks(lab, script)

    assert_nothing_lost(lab, claims)
    run(lab, "apply", "--resume")
    assert len(on_new_volumes(lab, NS)) == 6
    assert_nothing_lost(lab, claims)


@contextmanager
def admitting_new_sets(lab, verdict):
    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            review["response"] = verdict | {"uid": review.pop("request")["uid"]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(text := json.dumps(review).encode())))
            self.end_headers()
            self.wfile.write(text)
            asked.append(review)

    asked, certificate = [], lab.dir / "pki/tls.crt"
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, lab.dir / "pki/tls.key")
    probe = lab.api.get("StatefulSet", "db", NS) | {"metadata": {"name": "probe"}}

    def is_in_force():
        with suppress(ApiError):
            lab.api.request("POST", f"/apis/apps/v1/namespaces/{NS}/statefulsets?dryRun=All", probe)
        return asked

    with serving(lab, Webhook, tls) as port:
        rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["statefulsets"]}
        webhook = {
            "name": "sets.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [rule | {"operations": ["CREATE"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{port}",
                "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
            },
        }
        kind = "MutatingWebhookConfiguration"
        lab.api.create(scenes.manifest(ADMISSION, kind, "sets", webhooks=[webhook]))
        try:
            lab.wait("the webhook to be in force", is_in_force)
            yield
        finally:
            lab.api.delete(kind, "sets")


INJECTION = [{"op": "add", "path": "/spec/template/metadata/labels/injected", "value": "yes"}]
INJECTING = {
    "allowed": True,
    "patchType": "JSONPatch",
    "patch": base64.b64encode(json.dumps(INJECTION).encode()).decode(),
}
DENYING = {"allowed": False, "status": {"message": "no new sets"}}


@pytest.mark.parametrize(
    ("verdict", "cause"),
    [(INJECTING, "would change the pod template"), (DENYING, "no new sets")],
    ids=["injecting", "denying"],
)
@SLOW
def test_a_set_that_admission_keeps_from_rolling_blocks_only_when_asked_to(lab, verdict, cause):
    claims = two_templates(lab, 2)
    with admitting_new_sets(lab, verdict):
        run(lab, *PLAN)
        assert cause in " ".join(str(run(lab, "apply", "--dry-run", expect=3)).split())

        findings = run(lab, *DEFAULT_PLAN, "-o", "json").json["findings"]
        (warning,) = (finding for finding in findings if finding["code"] == "budget-broken")
        assert cause in warning["fix"]
        run(lab, "apply")

    assert len(on_new_volumes(lab, NS)) == 6
    assert_nothing_lost(lab, claims)
