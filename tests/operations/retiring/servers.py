"""What the tests of retiring a server share."""

from tests.lab import scenes
from tests.lab.servers import FIRST_SERVER, SECOND_EXPORT, SECOND_SERVER

TO_THE_SECOND = (
    "--from-server",
    FIRST_SERVER,
    "--nfs-server",
    SECOND_SERVER,
    "--nfs-path",
    SECOND_EXPORT,
)

UNSEEN_CLIENTS = ("--accept", "clients-unchecked")
"""The lab's servers run no NFS service that could list them."""


def verdict(lab, *options, expect):
    """By code, the objects that are named."""
    result = lab.migrate("doctor", "--server", FIRST_SERVER, "-o", "json", *options, expect=expect)
    found = {}
    for finding in result.json["findings"]:
        found.setdefault(finding["code"], set()).add(finding["object"])
    return found


def stray_folder(lab, path):
    lab.path(path).mkdir(parents=True)
    (lab.path(path) / "kept.txt").write_text(path)
    return f"{FIRST_SERVER}:{path}"


def released_volume(lab, claim):
    install = scenes.LegacyInstall(reclaim_policy="Retain")
    volume = scenes.legacy_volume(lab, "shop", claim, install=install, files={"kept.txt": claim})
    lab.api.delete("PersistentVolumeClaim", claim, "shop")
    lab.wait(
        "Released",
        lambda: lab.api.get("PersistentVolume", volume.pv)["status"]["phase"] == "Released",
    )
    return volume


def static_volume(name, source):
    """The manifests of a hand-written PV and of a claim that names it."""
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    pv = shared | {"capacity": {"storage": "1Gi"}} | source
    claim = shared | {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
    return [
        scenes.manifest("v1", "PersistentVolume", name, spec=pv),
        scenes.manifest("v1", "PersistentVolumeClaim", name, "shop", spec=claim),
    ]


def fates(result):
    return {entry["folder"]: entry["outcome"] for entry in result.json["folders"]}
