"""Writing workloads of any kind on legacy volumes, and what must hold of them afterwards."""

import json
import re

from tests.lab import scenes, writers
from tests.lab.scenes import manifest

NS = "shop"
NEW_EXPORT = "/srv/nfs/new"
_SERVERS_OWN = re.compile(r"kubernetes\.io/|^deprecated\.daemonset\.")


def template(name, claims=None, templates=(), **pod):
    """A pod template that writes to the claim `name`, unless told otherwise."""
    spec = writers.writer_pod(NS, [name] if claims is None else claims, templates=templates)
    return {"metadata": {"labels": {"app": name}}, "spec": spec | pod}


def replicated(name, **spec):
    selector = {"matchLabels": {"app": name}}
    return {"replicas": 1, "selector": selector, "template": template(name)} | spec


def stateful(name, **spec):
    claim = {
        "accessModes": ["ReadWriteMany"],
        "storageClassName": scenes.LEGACY_CLASS,
        "resources": {"requests": {"storage": "1Gi"}},
    }
    claims = [{"metadata": {"name": "data"}, "spec": claim}]
    pod = template(name, [], ["data"])
    return replicated(name, template=pod, serviceName=name, volumeClaimTemplates=claims) | spec


def create(lab, kind, name, spec, namespace=NS, **metadata):
    """`kind` is `apps/v1/Deployment`."""
    version, _, kind = kind.rpartition("/")
    return lab.api.create(manifest(version, kind, name, namespace, metadata=metadata, spec=spec))


def volumes(lab, *claims, **options):
    return [scenes.legacy_volume(lab, NS, claim, **options) for claim in claims]


def owned_by(owner, controller=True):
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    kind = {key: owner[key] for key in ("apiVersion", "kind")}
    return [identity | kind | {"controller": controller}]


def kind_of(obj):
    return f"{obj['apiVersion']}/{obj['kind']}"


def live(lab, obj):
    return lab.api.get(kind_of(obj), obj["metadata"]["name"], obj["metadata"].get("namespace"))


def patch(lab, obj, change):
    metadata = obj["metadata"]
    return lab.api.patch(kind_of(obj), metadata["name"], change, metadata.get("namespace"))


def as_declared(lab, objects):
    """By name: all of each object that its author wrote."""
    declared = {}
    for obj in objects:
        now = live(lab, obj)
        metadata = now["metadata"]
        notes = metadata.get("annotations", {})
        declared[f"{kind_of(now)}/{metadata['name']}"] = {
            "spec": now["spec"],
            "labels": metadata.get("labels"),
            "owners": metadata.get("ownerReferences"),
            "annotations": {key: notes[key] for key in notes if not _SERVERS_OWN.search(key)},
        }
    return declared


def write_config(lab, config):
    (lab.workdir / "config.yaml").write_text(json.dumps({"nfs-path": NEW_EXPORT} | config))
    return "config.yaml"


def states(result):
    return {app["name"].removeprefix(f"{NS}."): app["state"] for app in result.json["apps"]}


def has_moved(lab, claim):
    return scenes.pv_of(lab, NS, claim)["spec"]["nfs"]["path"].startswith(f"{NEW_EXPORT}/")


def assert_writing_with_nothing_lost(lab, claims):
    writers.wait_writing(lab, NS, *claims)
    lost = {claim: writers.lost_writes(lab, NS, claim) for claim in claims}
    assert lost == {claim: [] for claim in claims}


def ready_if(pod, test):
    """Gives a pod spec a readiness probe, which is a line of shell."""
    probe = {"exec": {"command": ["sh", "-c", test]}, "periodSeconds": 1, "failureThreshold": 1}
    pod["containers"][0]["readinessProbe"] = probe
    return pod


def ready_pods(lab):
    return sorted(pod["metadata"]["name"] for pod in lab.api.list("Pod", NS) if is_ready(pod))


def is_ready(pod):
    conditions = pod["status"].get("conditions", []) if pod else []
    is_so = any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)
    return is_so and "deletionTimestamp" not in pod["metadata"]


def blockers(result):
    return {(f["code"], f["object"]) for f in result.json["findings"] if f["severity"] == "error"}
