"""Finds beforehand what would make a copy over SSH fail."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from migrator.model.errors import UnreachableError
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.transfer import rsync
from migrator.transfer.acls import acl_findings
from migrator.transfer.mover import Intent
from migrator.transfer.outlooks import outlook_findings
from migrator.transfer.preflight import DESTINATION_UNUSABLE, RSYNC_UNABLE, room_findings
from migrator.transfer.probes import outlooks
from migrator.transfer.ssh.servers import Servers
from migrator.transfer.transport import Answers, Call, Transport, ask_about
from migrator.transfer.troubles import TROUBLES

SERVER_UNSUPPORTED = Code("server-unsupported", "error", "The server is not a Linux with /proc.")
RSYNC_MISSING = Code("rsync-missing", "error", "The server has no rsync.")
LOGIN_NOT_ROOT = Code(
    "login-not-root", "error", "The SSH login cannot keep files' owners.", waivable=True
)
EXPORT_NOT_ON_DISK = Code(
    "export-not-on-disk", "error", "The export's path is not a path on the server's disk."
)
SERVERS_APART = Code("servers-apart", "error", "The source server cannot log in to the other.")
NO_REVERSE_LOGIN = Code(
    "no-way-back", "warning", "The destination server cannot log in to the source server."
)


def check(transport: Transport, servers: Servers, intents: Sequence[Intent]) -> list[Finding]:
    findings: list[Finding] = []
    routes = dict.fromkeys((each.source.server, each.destination.server) for each in intents)
    for name in dict.fromkeys(name for route in routes for name in route):
        findings += _check_server(servers, name)
    if any(finding.code == SERVER_UNSUPPORTED.name for finding in findings):
        return findings
    exports = [each.source.root for each in intents] + [each.destination for each in intents]
    by_export = ask_about(transport, Call("Looking at the exports", ["inspect_exports"]), exports)
    findings += _check_exports(intents, by_export)
    looking = Call("Looking for NFSv4 ACLs", ["inspect_acls"], cancel=threading.Event())
    acls = ask_about(transport, looking, [each.source for each in intents])
    for each in intents:
        findings += acl_findings(each.subject, each.source, acls[each.source].get("acls", ""))
    ends = [end for each in intents for end in (each.source, each.destination)]
    seen = outlooks(transport, ends)
    findings += outlook_findings(seen)
    slow = {folder for folder, outlook in seen.items() if outlook.why not in ("", "freezes")}
    # Only the agent repairs a file in place.
    intents = [
        each if slow & {each.source, each.destination} else replace(each, largest_file=None)
        for each in intents
    ]
    findings += _check_room(servers, intents, by_export)
    for source, destination in routes:
        if not servers.are_one_host(source, destination):
            findings += _check_route(servers, source, destination)
    return findings


def _check_server(servers: Servers, name: str) -> Iterator[Finding]:
    server = servers.at(name)
    said = dict(server.run(Call(f"Looking at {name}", ["inspect_server"])))
    if "linux" not in said:
        yield SERVER_UNSUPPORTED.at(
            name, f"{server.login} has no /proc, or no `stat -c`.", "Use --mover job."
        )
        return
    install = "Install rsync 3.1 or later with ACL and xattr support there, or use --mover job."
    if not (build := rsync.parse_version(said["rsync"])):
        yield RSYNC_MISSING.at(name, f"rsync was not found on {server.login}.", install)
    elif build.lacks:
        lacks = " and ".join(build.lacks)
        yield RSYNC_UNABLE.at(name, f"The rsync on {server.login} lacks {lacks}.", install)
    if said["uid"] != "0":
        yield LOGIN_NOT_ROOT.at(
            name,
            f"{server.login} logs in as uid {said['uid']}, and only root can read every file and "
            "keep its owner.",
            "Add --sudo, or name a root login with --ssh or --dest-ssh.",
        )


def _check_exports(
    intents: Sequence[Intent], by_export: dict[Folder, Answers]
) -> Iterator[Finding]:
    for intent in intents:
        ends = (
            (intent.subject, intent.source.root),
            (intent.destination.server, intent.destination),
        )
        for subject, export in ends:
            if by_export[export]["folder"] == "no-export":
                yield EXPORT_NOT_ON_DISK.at(
                    subject,
                    f"The export {export} does not exist at that path on the server's disk.",
                    TROUBLES["no-export"][1],
                )
        export, answers = intent.destination, by_export[intent.destination]
        if answers["folder"] not in ("", "no-export"):
            cause, fix = TROUBLES[answers["folder"]]
            yield DESTINATION_UNUSABLE.at(export.server, f"{export} {cause}.", fix)
        elif not answers["folder"] and "writable" not in answers:
            yield DESTINATION_UNUSABLE.at(
                export.server,
                f"{export} is not writable for the SSH login.",
                "Mount it read-write, and use a root login or --sudo.",
            )


def _check_room(
    servers: Servers, intents: Sequence[Intent], by_export: dict[Folder, Answers]
) -> Iterator[Finding]:
    by_disk: dict[object, list[Intent]] = {}
    for intent in intents:
        if not (answers := by_export[intent.destination])["folder"]:
            disk = (servers.logins.of(intent.destination.server), answers["device"])
            by_disk.setdefault(disk, []).append(intent)
    for group in by_disk.values():
        export = group[0].destination
        yield from room_findings(export, group, by_export[export]["room"])


def _check_route(servers: Servers, source: str, destination: str) -> Iterator[Finding]:
    try:
        servers.check_route(source, destination)
    except UnreachableError as error:
        yield SERVERS_APART.at(source, error.message, error.fix)
        return
    try:
        servers.check_route(destination, source)
    except UnreachableError as error:
        message = f"{error.message} Only `rollback --sync-back` needs this."
        yield NO_REVERSE_LOGIN.at(destination, message, error.fix)
