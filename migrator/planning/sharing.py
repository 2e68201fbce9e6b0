"""Who else sees a volume's files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder, is_within
from migrator.model.locations import PvRoot
from migrator.model.objects import Obj, Ref, dig, name_of
from migrator.model.options import Options
from migrator.model.plan import Volume
from migrator.model.storage import claim_key_of, folder_of, provisioner_of
from migrator.planning.view import View
from migrator.routes import Does
from migrator.workloads.consumers import Workload
from migrator.workloads.inline import mounts_of
from migrator.workloads.pods import is_read_only, volumes_in

FOLDER_OVERLAP = Code(
    "folder-overlap", "error", "A volume is its export's root, or overlaps another provisioned one."
)
FOLDER_SHARED = Code(
    "folder-shared",
    "error",
    "A hand-written or skipped PV, or an inline mount, sees the folder and will not follow a copy.",
    waivable=True,
)

FOLDER_READ = Code(
    "folder-read", "warning", "A workload reads a folder above the volumes, and is left running."
)
# One overlap blocks a volume. Listing them all would be quadratic where thousands share a folder.
_OVERLAPS_LISTED = 20


@dataclass
class Sharers:
    pvs: list[Obj] = field(default_factory=list)
    inline: list[Workload] = field(default_factory=list)
    readers: list[Workload] = field(default_factory=list)
    """Those that only read a folder above it. They are left running."""

    @property
    def claims(self) -> list[str]:
        return [claim_key_of(pv) or "" for pv in self.pvs]


def sharers_of(view: View, volume: Volume) -> Sharers:
    if isinstance(volume.location, PvRoot):
        alike = view.pvs_sharing(view.snapshot.get(kinds.PV.ref(volume.pv)))
        bound = [pv for pv in alike if view.claim_bound_to(pv) and claim_key_of(pv) != volume.claim]
        return Sharers(bound[:_OVERLAPS_LISTED])
    others = (
        pv
        for pv in view.bound_pvs.overlapping(volume.folder)
        if name_of(pv) != volume.pv and claim_key_of(pv) not in (volume.claim, volume.twin_claim)
    )
    inline = dict.fromkeys(w for w in view.consumers.of_folder(volume.folder) if not w.is_spent)
    pvs, readers = [], [w for w in view.consumers.inline.around(volume.folder) if w not in inline]
    for pv in islice(others, _OVERLAPS_LISTED):
        if looks_on(pv, volume) and _is_only_read(view, pv):
            readers += view.consumers.of_claim(claim_key_of(pv) or "")
        else:
            pvs.append(pv)
    return Sharers(pvs, list(inline), [reader for reader in readers if not reader.is_spent])


def looks_on(pv: Obj, volume: Volume) -> bool:
    """A hand-written PV above the folder, as for a backup of the export."""
    folder = volume.export and folder_of(pv["spec"])
    return bool(
        folder and not provisioner_of(pv) and not is_within(folder.path, volume.folder.path)
    )


def _is_only_read(view: View, pv: Obj) -> bool:
    key = claim_key_of(pv) or ""
    users = view.consumers.of_claim(key)
    return any(dig(pv, "spec", source, "readOnly") for source in ("nfs", "csi")) or (
        bool(users)
        and all(
            is_read_only(member, volume)
            for workload in users
            for member in workload.members
            for volume in volumes_in(member)
            if dig(volume, "persistentVolumeClaim", "claimName") == key.partition("/")[2]
        )
    )


def reader_findings(sharers: Iterable[Sharers], moving: set[Workload]) -> Iterator[Finding]:
    for name in sorted({w.name for one in sharers for w in one.readers if w not in moving}):
        yield FOLDER_READ.at(
            name,
            "It reads a folder above the volumes, and is left running. It will see each old "
            "folder, and sees a copy only if that lies under its mount too.",
            "If it is a backup, check after the move that it covers the new folders.",
        )


def other_user_of(view: View, folder: Folder, pv_name: str) -> str | None:
    """Another PV, of any phase, or a workload that sees the folder's files."""
    pvs = (f"the PV {name}" for name, _ in view.folders.overlapping(folder) if name != pv_name)
    inline = (w.name for w in view.consumers.inline.overlapping(folder) if not w.is_spent)
    return next(chain(pvs, inline), None)


def sharing_findings(
    together: list[Volume], sharers: Sharers, copied: set[str], options: Options
) -> Iterator[Finding]:
    """For a volume, and then its followers. `copied` are the PVs that get a folder of their own,
    which would part shared files."""
    volume = together[0]
    provisioned = [
        pv
        for pv in sharers.pvs
        if (provisioner_of(pv) or name_of(pv) in copied)
        and options.route_of(claim_key_of(pv)) != "skip"
    ]
    leave_it = f"Set `{volume.claim}: skip` under claim-routes: it stays where it is, on Retain."
    if volume.export and volume.folder.path == volume.export:
        yield FOLDER_OVERLAP.at(
            volume.claim_ref,
            f"Its folder {volume.source} is the root of the export"
            + (f", and holds {_describe(provisioned[0])}." if provisioned else "."),
            leave_it,
        )
    elif len(sharers.pvs) == _OVERLAPS_LISTED:
        other = _describe((provisioned or sharers.pvs)[0])
        yield FOLDER_OVERLAP.at(volume.claim_ref, f"{volume.source} overlaps {other}.", leave_it)
    elif provisioned:
        skips = ", ".join(f"`{claim_key_of(pv)}: skip`" for pv in provisioned)
        yield FOLDER_OVERLAP.at(
            volume.claim_ref,
            f"{volume.source} overlaps {_describe(provisioned[0])}.",
            f"Only one of them can move. For this one, set {skips} under claim-routes and pass "
            f"--accept {FOLDER_SHARED.name}. What is skipped stays on the old folder, on Retain.",
        )
    elif volume.does(Does.NEW_FOLDER):
        yield from parting_findings(together, sharers)


def parting_findings(together: list[Volume], sharers: Sharers) -> Iterator[Finding]:
    """Who stays on the old folder when a volume, and then its followers, go to another."""
    volume, moving = together[0], {one.pv for one in together}
    inline = [one.folder for one in together if one.is_inline]
    staying = [_describe(pv) for pv in sharers.pvs if name_of(pv) not in moving]
    staying += [w.name for w in sharers.inline if not any(_mounts(w, one) for one in inline)]
    instead = (
        "Select it too, so that it follows"
        if volume.new_folder
        else "Use --route auto, which keeps the folder"
        if volume.export
        else "Give each claim a folder of its own first"
    )
    for other in staying:
        yield FOLDER_SHARED.at(
            volume.claim_ref,
            f"{other} also sees the files of {volume.source}, and would go on using the old "
            "folder after the move.",
            f"{instead}. Or pass --accept {FOLDER_SHARED.name}: it is then stopped with the app, "
            "and stays on the old folder until you point it at the new one.",
        )


def _mounts(workload: Workload, folder: Folder) -> bool:
    return any(mounts_of(member, folder) for member in workload.members)


def _describe(pv: Obj) -> str:
    return f"{folder_of(pv['spec']) or Ref.of(pv)} (claim {claim_key_of(pv)})"
