"""Made-up clusters, as dumps, and the plans that the real command makes of them."""

import json
import os

from click.testing import CliRunner

from migrator.cli.main import main
from tests.lab.scenes import BETA_CLASS, manifest

SERVER, EXPORT = "nfs.example.com", "/exports/k8s"
PROVISIONER, CLASS = "fuseim.pri/ifs", "managed-nfs-storage"
CSI = "nfs.csi.k8s.io"
LEGACY = "quay.io/external_storage/nfs-client-provisioner:latest"
SUCCESSOR = "registry.k8s.io/sig-storage/nfs-subdir-external-provisioner:v4.0.2"


class Cluster:
    """Each method adds objects and returns the main one, which the test may go on to change."""

    def __init__(self, folder):
        self.folder = folder
        self.objects = []

    def add(self, kind, name, namespace="shop", *, owner=None, metadata=None, **body):
        """`kind` is `apps/v1/Deployment`."""
        version, _, kind = kind.rpartition("/")
        metadata = {"uid": f"uid-{len(self.objects)}"} | (metadata or {})
        obj = manifest(version, kind, name, namespace, metadata=metadata, **body)
        self.objects.append(obj)
        return own(obj, owner) if owner else obj

    def storage_class(self, name=CLASS, provisioner=PROVISIONER, **body):
        return self.add(
            "storage.k8s.io/v1/StorageClass", name, None, provisioner=provisioner, **body
        )

    def provisioner(
        self, name=PROVISIONER, image=LEGACY, server=SERVER, path=EXPORT, *, bare=False
    ):
        env = {"PROVISIONER_NAME": name, "NFS_SERVER": server, "NFS_PATH": path}
        container = {
            "name": "main",
            "image": image,
            "env": [{"name": key, "value": value} for key, value in env.items()],
            "volumeMounts": [{"name": "root", "mountPath": "/persistentvolumes"}],
        }
        root = {"name": "root", "nfs": {"server": server, "path": path}}
        pod = {"containers": [container], "volumes": [root]}
        kind, spec = (
            ("v1/Pod", pod) if bare else ("apps/v1/Deployment", {"template": {"spec": pod}})
        )
        return self.add(kind, f"provisioner-{len(self.objects)}", "infra", spec=spec)

    def install(self, **class_body):
        self.provisioner()
        return self.storage_class(**class_body)

    def claim(self, key, storage_class=CLASS, *, beta=False, labels=None, **spec):
        namespace, _, name = key.rpartition("/")
        metadata = {"labels": labels, "annotations": {BETA_CLASS: storage_class} if beta else {}}
        spec |= {} if beta else {"storageClassName": storage_class}
        return self.add(
            "v1/PersistentVolumeClaim", name, namespace or "shop", metadata=metadata, spec=spec
        )

    def volume(
        self,
        key,
        storage_class=CLASS,
        provisioner=PROVISIONER,
        server=SERVER,
        export=EXPORT,
        path=None,
        **claim_options,
    ):
        """A bound claim and its PV. `key` is `namespace/name`, or a name in `shop`."""
        claim = self.claim(key, storage_class, **claim_options)
        bound = {field: claim["metadata"][field] for field in ("namespace", "name", "uid")}
        name = claim["spec"]["volumeName"] = f"pvc-{bound['uid']}"
        folder = f"{export}/{bound['namespace']}-{bound['name']}-{name}"
        spec = {
            "claimRef": bound,
            "capacity": {"storage": "1Gi"},
            "nfs": {"server": server, "path": path or folder},
            "persistentVolumeReclaimPolicy": "Delete",
            "storageClassName": storage_class,
        }
        notes = {"pv.kubernetes.io/provisioned-by": provisioner} if provisioner else {}
        pv = self.add(
            "v1/PersistentVolume",
            name,
            None,
            metadata={"annotations": notes},
            spec=spec,
            status={"phase": "Bound"},
        )
        return claim, pv

    def other_volume(self, key, storage_class, provisioner, **source):
        """A bound claim on a PV with this source in place of `nfs`."""
        claim, pv = self.volume(key, storage_class, provisioner)
        del pv["spec"]["nfs"]
        pv["spec"] |= source
        return claim, pv

    def csi_volume(self, key, storage_class, server=SERVER, share=EXPORT):
        attributes = {"server": server, "share": share, "subdir": key.replace("/", "-")}
        source = {"driver": CSI, "volumeHandle": key, "volumeAttributes": attributes}
        return self.other_volume(key, storage_class, CSI, csi=source)

    def workload(
        self, name, *claims, kind="apps/v1/Deployment", namespace="shop", spec=None, **more
    ):
        spec = {"replicas": 1, "template": {"spec": mounting(*claims)}} | (spec or {})
        return self.add(kind, name, namespace, spec=spec, **more)

    def stateful_set(self, name, template=None, kind="apps/v1/StatefulSet", spec=None, **more):
        template = template or {"metadata": {"name": "data"}, "spec": {"storageClassName": CLASS}}
        spec = {"volumeClaimTemplates": [template]} | (spec or {})
        return self.workload(name, kind=kind, spec=spec, **more)

    def pod(self, name, *claims, phase="Running", ready=True, **more):
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]}
        spec = mounting(*claims) | {"nodeName": "node"}
        return self.add("v1/Pod", name, spec=spec, status=status, **more)

    def dump(self):
        path = self.folder / "dump.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": self.objects}))
        return path

    def text(self, command, *options):
        """What `plan` or `doctor` prints, on one line."""
        out = ("--no-measure", "--out", self.folder / "plan.yaml") if command == "plan" else ()
        words = map(str, (command, "-v", "-f", self.dump(), *out, *options))
        result = CliRunner().invoke(main, list(words), catch_exceptions=False)
        assert result.stdout, result.output
        return " ".join(result.stdout.split())

    def run(self, *options, config=None, env=None):
        dump = self.dump()
        if config is not None:
            (self.folder / "config.yaml").write_text(json.dumps(config))
            options += ("--config", self.folder / "config.yaml")
        return run_plan(self.folder, "-f", dump, *options, env=env)

    def plan(self, *options, **more):
        return Planned(self.run(*options, **more))

    def refusal(self, *options, **more):
        result = self.run(*options, **more)
        assert result.exit_code == 2, result.output
        return " ".join(result.stderr.split())


def run_plan(folder, *options, env=None):
    unset = {name: None for name in os.environ if name.startswith("MIGRATE_")}
    arguments = ["plan", "--no-measure", "--out", folder / "plan.yaml", "-o", "json", *options]
    return CliRunner().invoke(
        main, list(map(str, arguments)), env=unset | (env or {}), catch_exceptions=False
    )


def mounting(*claims):
    """A claim's name, or a whole pod volume."""
    named = (
        {"persistentVolumeClaim": {"claimName": c}} if isinstance(c, str) else c for c in claims
    )
    return {"volumes": [{"name": f"v{index}"} | source for index, source in enumerate(named)]}


def own(obj, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {"name": owner["metadata"]["name"], "controller": True}
    obj["metadata"]["ownerReferences"] = [reference]
    return obj


class Planned:
    """Claims and apps go by their short names in the namespace `shop`."""

    def __init__(self, result):
        assert result.exit_code in (0, 3), result.output
        self.json = json.loads(result.stdout)
        self.volumes = {
            (v["claim"] or v["pv"]).removeprefix("shop/"): v for v in self.json["volumes"]
        }
        self.routes = {claim: volume["route"] for claim, volume in self.volumes.items()}
        self.apps = {app["name"].removeprefix("shop."): app for app in self.json["apps"]}
        self.classes = {move["source"]: move["manifest"] for move in self.json["classes"]}
        self.errors = {f["code"] for f in self.json["findings"] if f["severity"] == "error"}
        assert result.exit_code == (3 if self.errors else 0)
        assert all(finding["fix"] for finding in self.json["findings"])

    def findings(self, code):
        return [finding for finding in self.json["findings"] if finding["code"] == code]

    def said(self, code):
        return " ".join(f"{f['object']} {f['message']} {f['fix']}" for f in self.findings(code))
