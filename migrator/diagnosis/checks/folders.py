"""Folders that are missing, shared, orphaned or archived."""

import posixpath
from collections.abc import Iterator

from migrator.diagnosis.leftovers import ARCHIVE_PREFIX, users_in
from migrator.diagnosis.observed import Observed
from migrator.diagnosis.owners import Owners
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder, FolderIndex, lineage, tails
from migrator.model.objects import Obj, Ref, name_of
from migrator.model.storage import claim_key_of, folder_of, provisioner_of
from migrator.model.units import format_bytes, listed

MISSING = Code("folder-missing", "error", "A Bound claim's folder is not on the server.")
SHARED = Code("folder-in-common", "warning", "Several claims see the same files.")
ORPHANED = Code("folder-orphaned", "info", "A folder on an export belongs to no PV.")
LEFT_BY_A_RUN = Code("folder-left-by-migrate", "info", "A migration has made or left a folder.")
ARCHIVED = Code("folder-archived", "info", "An archived-* folder holds a deleted claim's data.")


def check(observed: Observed) -> Iterator[Finding]:
    for pv, folder in bound_folders(observed):
        if folder in observed.disk.missing:
            yield _missing(observed, pv, folder)
    for folder, pvs in shared_folders(observed).items():
        yield SHARED.at(
            folder,
            "Several claims see these files, so deleting one claim can take the others' data.",
            "Set their PVs to Retain. `migrate plan` says which of them can move.",
            f"{_size(observed, folder)}; claims {listed([claim_key_of(pv) or '' for pv in pvs])}",
        )
    strays = stray_folders(observed)
    owners = Owners(observed.view, strays)
    known = {entry.folder.path: entry for entry in observed.runs.entries}
    for folder in sorted(strays, key=lambda one: -(observed.disk.sizes.get(one) or 0)):
        if entry := known.get(folder.path):
            message = f"The plan {entry.plan_id} has left it, for {entry.claim}."
            fix = "`migrate prune` says whether it can go."
            yield LEFT_BY_A_RUN.at(folder, message, fix, _size(observed, folder))
        elif pairing := owners.of(folder):
            is_archived = posixpath.basename(folder.path).startswith(ARCHIVE_PREFIX)
            yield (ARCHIVED if is_archived else ORPHANED).at(
                folder, *pairing, _size(observed, folder)
            )
        elif posixpath.basename(folder.path).startswith(ARCHIVE_PREFIX):
            message = "It holds the data of a deleted claim, and nothing ever removes it."
            fix = "`migrate restore` makes a claim of it, and `migrate prune` removes it."
            yield ARCHIVED.at(folder, message, fix, _size(observed, folder))
        else:
            message = "No PV or pod of this cluster uses it, and a migration leaves it behind."
            fix = "Find its owner before you remove it: another cluster may share the export."
            yield ORPHANED.at(folder, message, fix, _size(observed, folder))


def bound_folders(observed: Observed) -> list[tuple[Obj, Folder]]:
    view = observed.view
    located = ((pv, view.provisioners.locate(pv)) for pv in view.user_pvs)
    return [(pv, folder) for pv, folder in located if folder and view.claim_bound_to(pv)]


def shared_folders(observed: Observed) -> dict[Folder, list[Obj]]:
    """Each outermost folder that holds several volumes, a provisioned one among them."""
    real = [
        (pv, folder._replace(path=observed.disk.real_paths.get(folder, folder.path)))
        for pv, folder in bound_folders(observed)
    ]
    index = FolderIndex((folder, pv) for pv, folder in real)
    outermost = {f[:2]: f for _, f in real if next(index.around(f), None) is None}
    groups = {folder: list(index.at_or_inside(folder)) for folder in outermost.values()}
    return {f: pvs for f, pvs in groups.items() if pvs[1:] and any(map(provisioner_of, pvs))}


def stray_folders(observed: Observed) -> list[Folder]:
    """By path alone: one server may go by several addresses, and an export by several paths."""
    if not (observed.disk.children and observed.knows(kinds.PV)):
        return []
    view = observed.view
    folders = [
        *(folder_of(pv["spec"]) for pv in observed.all(kinds.PV)),
        *(user.folder for user in users_in(view)),
        *(instance.export for instance in view.provisioners.instances),
    ]
    paths = {folder.path for folder in folders if folder} | set(observed.disk.real_paths.values())
    used = {parent for path in paths for parent in lineage(path)}
    shortened = {tail for path in used for tail in tails(path)}
    return [
        child
        for child in observed.disk.children
        if used.isdisjoint((child.path, *tails(child.path)))
        and child.path not in shortened
        and not child.relative.startswith((".", "lost+found"))
    ]


def _missing(observed: Observed, pv: Obj, folder: Folder) -> Finding:
    archive = posixpath.join(folder.export, ARCHIVE_PREFIX + posixpath.basename(folder.path))
    fix = "Restore the folder from a backup. To start empty, create it with mode 0777."
    if folder._replace(path=archive) in observed.disk.children:
        fix = f"It was archived: on the server, rename {archive} back."
    return MISSING.at(
        Ref.of(observed.view.claim_bound_to(pv) or pv),
        "It is Bound, but its folder is not on the server: its next pod will fail to mount it.",
        fix,
        f"PV {name_of(pv)} names {folder}",
    )


def _size(observed: Observed, folder: Folder) -> str:
    return f"size {format_bytes(observed.disk.sizes.get(folder))}"
