"""`plan` on large clusters, live and from dumps, and the start-up time."""

import json
import subprocess
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import yaml

from benchmarks.measuring import MIGRATE, usage_of
from tests.lab import scenes, writers

NAMESPACES = 50
KINDS = "pv,pvc,sc,nodes,csidrivers,crd,pods,hpa,deploy,sts,rs,rc,ds,jobs,cronjobs"
NO_CONTROLLERS = "--controllers=serviceaccount,nodelifecycle"
"""The objects of a large cluster, with nothing that tries to run them on the lab's one node."""

_here = partial(subprocess.run, capture_output=True, text=True, check=True)


def app_objects(index):
    """A PV, its claim, a StatefulSet and its pod."""
    namespace, name, uid = f"team{index % NAMESPACES}", f"app{index}", str(uuid.UUID(int=index))
    claim, pv, labels = f"data-{name}-0", f"pvc-{uid}", {"app": name}
    size = {"storage": "1Gi"}
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": scenes.LEGACY_CLASS}
    claim_spec = storage | {"resources": {"requests": size}}
    pv_spec = storage | {
        "capacity": size,
        "claimRef": {"namespace": namespace, "name": claim, "uid": uid},
        "nfs": {"server": "127.0.0.1", "path": f"/srv/nfs/old/{namespace}-{claim}-{pv}"},
        "persistentVolumeReclaimPolicy": "Delete",
    }
    set_spec = {
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": writers.writer_pod(namespace, templates=["data"]),
        },
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec}],
    }
    owner = {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "name": name,
        "uid": uid,
        "controller": True,
    }
    made_by = {"annotations": {"pv.kubernetes.io/provisioned-by": scenes.LEGACY_PROVISIONER}}
    pod = writers.writer_pod(namespace, [claim]) | {"nodeName": "elsewhere"}
    return [
        scenes.manifest("v1", "PersistentVolume", pv, metadata=made_by, spec=pv_spec),
        scenes.manifest(
            "v1", "PersistentVolumeClaim", claim, namespace, spec=claim_spec | {"volumeName": pv}
        ),
        scenes.manifest("apps/v1", "StatefulSet", name, namespace, spec=set_spec),
        scenes.manifest(
            "v1",
            "Pod",
            f"{name}-0",
            namespace,
            metadata={"labels": labels, "ownerReferences": [owner]},
            spec=pod,
        ),
    ]


def measure_live_plan(lab, volumes=5000):
    """Also times dumps of this cluster, which hold the server's defaults as real ones do."""
    scenes.legacy_install(lab, running=False, wait=False)
    for index in range(NAMESPACES):
        scenes.ensure_namespace(lab, f"team{index}")
        lab.wait(
            "a service account", partial(lab.api.get, "ServiceAccount", "default", f"team{index}")
        )
    plan = partial(usage_of, lab.run, MIGRATE, "plan", "--no-measure")
    figures = {"requests with no volume": _requests(plan("-vv"))}
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lab.api.create, (obj for index in range(volumes) for obj in app_objects(index))
            )
        )
    kubectl = ("sh", "-c", f"kubectl get {KINDS} -A -o json >dump.json")
    pairs = [(usage_of(lab.run, *kubectl).seconds, plan().seconds) for _ in range(3)]
    figures["kubectl get -o json"], figures["plan"] = map(median, zip(*pairs, strict=True))
    figures[f"requests with {volumes} volumes"] = _requests(plan("-vv"))
    return figures | _measure_dumps(
        json.loads((lab.workdir / "dump.json").read_text())["items"], volumes
    )


def _requests(usage):
    return sum(line.startswith("GET ") for line in usage.stderr.splitlines())


def _measure_dumps(items, volumes):
    # A twin of each app, in other namespaces, doubles the cluster.
    twins = json.loads(json.dumps(items).replace("team", "twin").replace("pvc-0000", "pvc-1111"))
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for number, objects in ((volumes, items), (2 * volumes, items + twins)):
            dump = {"apiVersion": "v1", "kind": "List", "items": objects}
            texts = {"JSON": json.dumps(dump, indent=4), "YAML": _as_yaml(objects)}
            for form, text in texts.items():
                Path(folder, "dump").write_text(text)
                out = Path(folder, f"{number}-{form}.yaml")
                usage = usage_of(_here, MIGRATE, "plan", "-f", f"{folder}/dump", "--out", out)
                assert f"Will set {number:,} PVs to Retain" in usage.stdout
                name = f"plan -f, {number} volumes, {len(text) / 1e6:.0f} MB of {form}"
                figures |= {name: usage.seconds, f"{name}, peak MB": usage.megabytes}
    return figures


def _as_yaml(objects):
    items = (yaml.dump([obj], Dumper=yaml.CSafeDumper) for obj in objects)
    return "apiVersion: v1\nkind: List\nitems:\n" + "".join(items)


def measure_start(lab):
    scenes.legacy_install(lab)
    scenes.legacy_volume(lab, "shop", "uploads")
    writers.writing_deployment(lab, "shop", "web", "uploads")
    writers.writing_statefulset(lab, "shop", "db")
    return {
        f"migrate {word}": median(usage_of(lab.run, MIGRATE, word).seconds for _ in range(5))
        for word in ("--help", "plan")
    }
