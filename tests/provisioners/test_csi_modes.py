"""With csi-driver-nfs, only a volume's own folder gets mode 0777."""

import stat

import pytest
import yaml

from tests.cli.offline import EXAMPLE_DUMP, migrate
from tests.lab import scenes
from tests.lab.install import DEFAULT_VERSION, OLDEST_VERSION
from tests.lab.servers import OLD_EXPORT
from tests.standins.launch import start_csi
from tests.workloads.scenery import write_config

ROUTES = {"shop/copied": "copy", "shop/repointed": "repoint", "shop/emptied": "empty"}


def mode_of(path):
    return oct(stat.S_IMODE(path.stat().st_mode))


@pytest.mark.exhaustive
@pytest.mark.parametrize("lab", [DEFAULT_VERSION, OLDEST_VERSION], indirect=True)
def test_the_export_keeps_its_mode_while_volumes_come_and_go(lab):
    start_csi(lab)
    root = lab.path(OLD_EXPORT)
    root.chmod(0o751)
    scenes.legacy_install(lab, running=False, archive_on_delete=False)
    names = [claim.removeprefix("shop/") for claim in ROUTES]
    for name in names:
        scenes.legacy_volume(lab, "shop", name, files={"data": name}).folder.chmod(0o750)
    config = write_config(lab, {"claim-routes": ROUTES, "nfs-path": OLD_EXPORT})
    lab.migrate("plan", "--to", "csi", "--config", config)
    lab.migrate("apply", "--yes")
    lab.migrate("finalize", "--yes")
    scenes.pending_claim(lab, "shop", "next")
    scenes.wait_bound(lab, "shop", "next")
    for name in names[:2]:
        lab.api.create(scenes.manifest("v1", "Pod", name, "shop", spec=scenes.idle_pod(name)))
    for name in names[:2]:
        lab.kubectl("-n", "shop", "wait", "--for=condition=Ready", f"pod/{name}", "--timeout=90s")

    modes = {name: mode_of(scenes.folder_of(lab, "shop", name)) for name in (*names, "next")}
    assert modes == {"copied": "0o750", "repointed": "0o750", "emptied": "0o777", "next": "0o777"}
    folder = scenes.folder_of(lab, "shop", "next")
    lab.api.delete("PersistentVolumeClaim", "next", "shop")
    lab.wait("the folder to go", lambda: not folder.exists())
    assert mode_of(root) == "0o751"


def driver_pod(tag, *flags):
    containers = [
        {"name": "nfs", "image": f"example.com/nfsplugin:{tag}", "args": list(flags)},
        {"name": "sidecar", "image": "example.com/csi-provisioner:v3.2.0"},
    ]
    return scenes.manifest("v1", "Pod", "driver", "kube-system", spec={"containers": containers})


@pytest.mark.parametrize(
    ("arguments", "pod", "blocks"),
    [
        ("", None, False),
        ("--install helm", None, False),
        ("--class-parameter mountPermissions=0", None, False),
        ("--class-parameter mountPermissions=0777", None, True),
        ("--install helm --class-parameter MOUNTPERMISSIONS=770", None, True),
        ("--class-parameter mountPermissions=0777 --accept csi-export-mode", None, False),
        ("--install none", driver_pod("v4.13.4"), False),
        ("--install none", driver_pod("v4.13.4", "--mount-permissions=0777"), True),
        ("--install none", driver_pod("v4.13.4", "-mount-permissions", "511"), True),
        ("--install none --accept csi-cannot-archive", driver_pod("v4.1.0"), True),
    ],
)
def test_a_plan_that_would_change_the_exports_mode_is_blocked(tmp_path, arguments, pod, blocks):
    dump = tmp_path / "dump.yaml"
    dump.write_text(f"{EXAMPLE_DUMP.read_text()}\n---\n{yaml.safe_dump(pod) if pod else ''}")
    common = ("-f", dump, "--out", tmp_path / "plan.yaml", "--to", "csi", "--ignore-fs-group")
    if "none" in arguments:
        common = (*common[:-1], "--accept", "csi-fs-group")
    said = migrate("plan", *common, *arguments.split(), expect=3 if blocks else 0).output
    assert ("mode of the export's root" in " ".join(said.split())) == (
        "accept csi-ex" in arguments or blocks
    )
    assert "add --class-parameter mountPermissions" not in " ".join(said.split())


def test_nested_folders_get_a_warning(tmp_path):
    nested = "subDir=${pvc.metadata.namespace}/${pv.metadata.name}"
    options = ("--to", "csi", "--ignore-fs-group", "--class-parameter", nested)
    said = migrate("plan", "-f", EXAMPLE_DUMP, "--out", tmp_path / "plan.yaml", *options).output
    assert "the folders above a volume's own get mode 0777 too" in " ".join(said.split())
