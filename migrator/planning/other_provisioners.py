"""Volumes of a provisioner that is not of the legacy family, where no option asks for another."""

from collections.abc import Iterator

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.folders import server_key
from migrator.model.plan import Volume
from migrator.model.storage import NFS_CSI_DRIVER
from migrator.model.units import count
from migrator.planning.exports import export_of_class
from migrator.planning.view import View
from migrator.routes import Does

CLASS_STAYS = Code(
    "class-stays", "warning", "Another provisioner's volumes move, and its class stays as it is."
)


def stays_with_its_provisioner(volume: Volume) -> bool:
    """Whether that can still reclaim it: a CSI handle says where it is, and others only guess."""
    return volume.provisioner == NFS_CSI_DRIVER or volume.does(Does.REPOINT)


def how_to_hand_over(provisioner: str | None) -> str:
    return "--to csi --install none" if provisioner == NFS_CSI_DRIVER else "--to subdir"


def staying_class_findings(view: View, moving: list[Volume]) -> Iterator[Finding]:
    by_class: dict[str, list[Volume]] = {}
    for volume in moving:
        if volume.provisioner and volume.new_folder:
            by_class.setdefault(volume.storage_class, []).append(volume)
    for name, volumes in by_class.items():
        live, provisioner = view.storage_class(name), volumes[0].provisioner
        export = export_of_class(view, live) if live else None
        effects = []
        if export and server_key(export.server) in {server_key(v.folder.server) for v in volumes}:
            effects.append(f"Its new volumes will still be made on {export}.")
        if disowned := [volume for volume in volumes if not stays_with_its_provisioner(volume)]:
            effects.append(
                f"That provisioner cannot reclaim a copy, so {count(len(disowned), 'new PV')} "
                "will be Retain: deleting a claim then keeps its folder."
            )
        if effects:
            yield CLASS_STAYS.at(
                kinds.STORAGE_CLASS.ref(name),
                " ".join([f"It stays with {provisioner}.", *effects]),
                f"To move the class too, add {how_to_hand_over(provisioner)}.",
            )
