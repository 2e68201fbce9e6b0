"""What a command that changes nothing must leave as it is."""

from tests.lab import trees

WATCHED = (
    "PersistentVolume",
    "PersistentVolumeClaim",
    "StorageClass",
    "Namespace",
    "Deployment",
    "Job",
)
REVISION = "deployment.kubernetes.io/revision"


def world(lab):
    """Without statuses and revisions, which controllers write in their own time."""
    objects = [obj for kind in WATCHED for obj in lab.api.list(kind)]
    objects += lab.api.list("ConfigMap", "nfs-migrator")
    stated = {
        obj["metadata"]["uid"]: (
            [obj["metadata"].get(key) for key in ("name", "labels")],
            obj["metadata"].get("annotations", {}) | {REVISION: None},
            {key: value for key, value in obj.items() if key not in ("metadata", "status")},
        )
        for obj in objects
    }
    names = [sorted(trees.tree_state(lab.path(f"/srv/nfs/{name}"))) for name in ("old", "new")]
    return stated, names
