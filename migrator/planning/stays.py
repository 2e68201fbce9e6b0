"""The reasons for skipping a volume that more than one module has to know."""

from migrator.model.plan import Volume

SKIPPED = "skipped in the config"
IN_PLACE = "already where the options would put it"
ON_CSI = "already on csi-driver-nfs"
OWN_MOUNT = "a provisioner's own mount of its export"
EPHEMERAL = "ephemeral: it goes with its pod, and the next one gets a new volume"
NO_OTHER_NAMESPACE = "--dest-namespace names no other namespace for it"
RAW_BLOCK = "volumeMode is Block, and migrate copies only files"
NEEDS_A_CLASS = (
    "it is no plain NFS volume, so it can only go to a class: add --to class --dest-class NAME, or "
    "give it one under claim-classes"
)


def nothing_asked(volume: Volume) -> str:
    return (
        f"made by {volume.provisioner}, and no option names another place for it: pass "
        "--nfs-server, --nfs-path or --to"
    )
