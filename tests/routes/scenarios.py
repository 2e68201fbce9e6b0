"""One scene and one set of `plan` arguments for each route, destination and mover.

Every scene has the app `shop/web`, a Deployment that keeps writing to the claim `shop/data`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.lab.scenes import legacy_install, legacy_volume, manifest
from tests.lab.servers import FIRST_SERVER_ALIAS, NEW_EXPORT, SECOND_EXPORT, SECOND_SERVER
from tests.lab.standins.provisioners import SUBDIR_IMAGE
from tests.lab.writers import writing_deployment
from tests.standins.launch import LOCAL_CLASS, start_csi, start_ganesha, start_local

NAMESPACE, CLAIM, WORKLOAD = "shop", "data", "web"
FILES = {"kept.txt": "from before the move\n", "sub/nested.bin": b"\x00\x01\x02"}
BACKING_CLASS = "local-disk"
CHART = Path(__file__).parents[1] / "standins/chart"


def backing_disk(lab):
    """One free PV of a class that is not NFS."""
    lab.path("/srv/disk").mkdir()
    provisioner = "kubernetes.io/no-provisioner"
    lab.api.create(
        manifest("storage.k8s.io/v1", "StorageClass", BACKING_CLASS, provisioner=provisioner)
    )
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "10Gi"},
        "storageClassName": BACKING_CLASS,
        "hostPath": {"path": "/srv/disk"},
    }
    lab.api.create(manifest("v1", "PersistentVolume", "disk", spec=spec))


def _ganesha(lab):
    backing_disk(lab)
    start_ganesha(lab)


def _helm(lab):
    put_helm_on_path(lab, 3)


def _in_house_provisioner(lab):
    legacy_install(
        lab,
        name="in-house",
        image=SUBDIR_IMAGE,
        provisioner="example.com/in-house",
        class_name="in-house",
        export=NEW_EXPORT,
    )


def _disposable(lab):
    (lab.workdir / "empty.yaml").write_text(f"claim-routes: {{{NAMESPACE}/{CLAIM}: empty}}\n")


def put_helm_on_path(lab, major):
    lab.run(["ln", "-sf", lab.helm(major), "/usr/bin/helm"])


@dataclass(frozen=True)
class Scenario:
    route: str
    arguments: tuple[str, ...]
    prepare: Callable = lambda lab: None

    def build(self, lab, **install_settings):
        """Returns the legacy volume. `install_settings` are those of `legacy_install`."""
        self.prepare(lab)
        install = legacy_install(lab, **{"archive_on_delete": True} | install_settings)
        volume = legacy_volume(lab, NAMESPACE, CLAIM, install=install, files=FILES)
        writing_deployment(lab, NAMESPACE, WORKLOAD, CLAIM)
        return volume


_ELSEWHERE = ("--nfs-path", NEW_EXPORT)
_SECOND = ("--nfs-server", SECOND_SERVER, "--nfs-path", SECOND_EXPORT)
_GANESHA = (
    *("--to", "ganesha", "--mover", "job", "--accept", "ganesha-cannot-archive"),
    *("--accept", "ganesha-new-client"),  # The lab's own node makes bind mounts.
    *("--backing-class", BACKING_CLASS, "--backing-size", "10Gi"),
)

SCENARIOS = {
    "adopt": Scenario("adopt", ("--route", "adopt")),
    "repoint": Scenario("repoint", ("--route", "repoint", "--nfs-server", FIRST_SERVER_ALIAS)),
    "repoint-csi": Scenario("repoint", ("--route", "repoint", "--to", "csi"), start_csi),
    "empty": Scenario("empty", ("--config", "empty.yaml", *_ELSEWHERE), _disposable),
    "copy-csi": Scenario("copy", ("--to", "csi", *_ELSEWHERE), start_csi),
    "copy-ganesha": Scenario("copy", _GANESHA, _ganesha),
    "copy-job": Scenario("copy", ("--mover", "job", *_SECOND)),
    "copy-server-to-server": Scenario("copy", (*_SECOND, "--dest-ssh", f"root@{SECOND_SERVER}")),
    "copy-class": Scenario("copy", ("--to", "class", "--dest-class", LOCAL_CLASS), start_local),
    "copy-helm": Scenario("copy", ("--install", "helm", "--chart", str(CHART), *_ELSEWHERE), _helm),
    "copy-in-house": Scenario(
        "copy",
        ("--install", "none", "--dest-provisioner", "example.com/in-house", *_ELSEWHERE),
        _in_house_provisioner,
    ),
}
