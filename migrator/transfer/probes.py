"""Reads what the toolbox says of a folder."""

from collections.abc import Iterable

from migrator.model.folders import Folder, clean_path
from migrator.model.locations import Location
from migrator.transfer.mover import FolderFacts, PassForecast
from migrator.transfer.preflight import Room
from migrator.transfer.script import printable
from migrator.transfer.transport import Answers, Call, Transport, ask_about
from migrator.transfer.troubles import TROUBLES, explain

_EXISTS = {"missing": False, "no-export": False, "hidden": None}


def folder_facts(transport: Transport, folder: Location, answers: Answers) -> FolderFacts:
    trouble = answers["folder"]
    # An export that squashes root still serves for what needs no copy.
    is_private = "inode" in answers and not transport.sees_disks
    if trouble and not is_private:
        cause, fix = explain(trouble, sees_disks=transport.sees_disks)
        problem = None if trouble == "missing" else f"it {cause}. {fix}".removesuffix(".")
        return FolderFacts(exists=_EXISTS.get(trouble, True), problem=problem)
    size, files, largest, busy = figures_in(answers)
    inode = answers["inode"].split()[0] if answers["inode"] else None
    root = transport.export_of(folder) if isinstance(folder, Folder) else "/"
    return FolderFacts(
        exists=True,
        real_path=clean_path(f"{root}/{answers['below']}"),
        empty=None if trouble else bool(answers["empty"]),
        inode=int(inode) if inode else None,
        identity=answers.get("identity", inode) or None,
        bytes=size,
        files=files,
        largest_file=largest,
        busy_bytes=busy,
        free_bytes=room.free_bytes if (room := Room.parse(answers.get("room", ""))) else None,
        uncopyable=_hidden_by(answers.get("hidden_mount", "")),
    )


def figures_in(answers: Answers) -> list[int | None]:
    """Bytes, files, the largest file's bytes, and those of the large files that are in use."""
    figures: list[int | None] = list(map(int, answers.get("size", "").split()))
    return figures or [None] * 4


def _hidden_by(mount_point: str) -> tuple[str, str] | None:
    cause, fix = TROUBLES["hidden-mount"]
    return (f"{printable(mount_point)} {cause}", fix) if mount_point else None


def forecasts(transport: Transport, folders: Iterable[Folder]) -> dict[Folder, PassForecast]:
    if not transport.sees_disks:
        return dict.fromkeys(folders, PassForecast("read-all", "job"))
    seen = ask_about(transport, Call("Looking at the servers", ["inspect_passes"]), folders)
    return {folder: _forecast(answers) for folder, answers in seen.items() if not answers["folder"]}


def _forecast(answers: Answers) -> PassForecast:
    ctime_trust, watchable = answers["ctime_trust"], answers["watchable"]
    if ctime_trust == "trusted":
        return PassForecast("watched" if watchable else "walk")
    return PassForecast(
        "watched" if watchable and ctime_trust == "freezes" else "read-all", ctime_trust
    )
