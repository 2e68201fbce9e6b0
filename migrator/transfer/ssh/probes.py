"""Asks about many folders in one round trip a server."""

from collections.abc import Iterable
from dataclasses import replace

from migrator.model.folders import Folder, clean_path
from migrator.transfer.mover import FolderFacts, Outlook
from migrator.transfer.script import printable
from migrator.transfer.ssh.agent_loader import agent_variables
from migrator.transfer.ssh.path_map import Place
from migrator.transfer.ssh.remote import Call, Server
from migrator.transfer.ssh.servers import Servers
from migrator.transfer.ssh.troubles import TROUBLES

Answers = dict[str, str]
_EXISTS = {"missing": False, "no-export": False, "hidden": None}


def ask_about(servers: Servers, folders: Iterable[Folder], call: Call) -> dict[Folder, Answers]:
    """Each folder's answers hold `folder`: a key of TROUBLES, or nothing when all is well."""
    by_server: dict[Server, list[Folder]] = {}
    for folder in dict.fromkeys(folders):
        by_server.setdefault(servers.at(folder.server), []).append(folder)
    found: dict[Folder, Answers] = {}
    for server, its_folders in by_server.items():
        paths = [path for folder in its_folders for path in servers.paths.place(folder)[:2]]
        answers: list[Answers] = []
        for name, value in server.run(replace(call, words=[*call.words, *paths])):
            if name == "folder":
                answers.append({})
            if answers:
                answers[-1][name] = value
        found.update(zip(its_folders, answers, strict=True))
    return found


def folder_facts(place: Place, answers: Answers) -> FolderFacts:
    if trouble := answers["folder"]:
        cause, fix = TROUBLES[trouble]
        problem = None if trouble == "missing" else f"it {cause}. {fix}".removesuffix(".")
        return FolderFacts(exists=_EXISTS.get(trouble, True), problem=problem)
    figures: list[int | None] = list(map(int, answers.get("size", "").split()))
    size, files, largest, busy = figures or [None] * 4
    return FolderFacts(
        exists=True,
        real_path=clean_path(f"{place.exported_root}/{answers['below']}"),
        empty=bool(answers["empty"]),
        inode=int(answers["inode"].split()[0]) if answers["inode"] else None,
        identity=answers["identity"] or None,
        bytes=size,
        files=files,
        largest_file=largest,
        busy_bytes=busy,
        uncopyable=_hidden_by(answers["hidden_mount"]),
    )


def _hidden_by(mount_point: str) -> tuple[str, str] | None:
    cause, fix = TROUBLES["hidden-mount"]
    return (f"{printable(mount_point)} {cause}", fix) if mount_point else None


def outlooks(servers: Servers, folders: Iterable[Folder]) -> dict[Folder, Outlook]:
    call = Call("Looking at the servers", ["inspect_passes"], agent_variables())
    seen = ask_about(servers, folders, call)
    return {folder: _outlook(answers) for folder, answers in seen.items() if not answers["folder"]}


def _outlook(answers: Answers) -> Outlook:
    footing, watchable = answers["footing"], answers["watchable"]
    if footing == "trusted":
        return Outlook("watched" if watchable else "walk")
    return Outlook("watched" if watchable and footing == "freezes" else "read-all", footing)
