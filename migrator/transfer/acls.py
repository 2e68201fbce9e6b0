"""NFSv4 ACLs: where a copy keeps them, and what to say where it would not."""

from collections.abc import Collection, Mapping

from migrator.model.errors import MigrateError
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder, server_key
from migrator.transfer.script import printable

ACLS_DROPPED = Code(
    "nfs4-acls", "error", "A copy would not have its source's NFSv4 ACLs.", waivable=True
)
ACLS_WIDENED = Code("copy-grants-more", "error", "Without its ACL, a file would grant more.")
ACLS_UNKNOWN = Code(
    "nfs4-acls-unknown", "error", "NFSv4 ACLs could not be looked for.", waivable=True
)

_KEEP_THEM = "--route adopt or repoint keeps the files as they are."


def acl_findings(subject: str, source: object, said: str) -> list[Finding]:
    """`said` is what `find_acls` printed for a source whose ACLs are not copied."""
    word, _, path = said.partition(" ")
    if word == "wider":
        message = (
            f"{source} has ACLs that withhold what the mode grants, as on {printable(path)}. A "
            "copy would drop them, and so grant more."
        )
        fix = (
            "Use --mover ssh, which copies POSIX ACLs. Or remove such ACLs (`setfacl -b` on the "
            f"server), or narrow those files' modes. {_KEEP_THEM}"
        )
        return [ACLS_WIDENED.at(subject, message, fix)]
    if word == "found":
        message = f"{source} has NFSv4 ACLs, as on {printable(path)}, which a copy would drop."
        return [ACLS_DROPPED.at(subject, message, f"{_KEEP_THEM} Or pass --accept nfs4-acls.")]
    if word == "unknown":
        message = (
            f"The NFSv4 ACLs of {source} could not be read, so a copy might drop some and grant "
            "more. On ZFS and btrfs, reading them needs getfattr."
        )
        fix = f"Look with `nfs4_getfacl -R`, then pass --accept {ACLS_UNKNOWN.name}."
        return [ACLS_UNKNOWN.at(subject, message, fix)]
    return []


def destination_acl_findings(subject: str, destination: object, said: str) -> list[Finding]:
    """The same for a destination, whose own ACLs such a copy cannot take away."""
    word, _, path = said.partition(" ")
    if word not in ("wider", "found"):
        return acl_findings(subject, destination, said)
    example = "" if path == "./" else f", as on {printable(path)}"
    message = (
        f"{destination} has or hands down ACLs{example}, which could grant more than the source "
        "does."
    )
    fix = "Remove them (`setfacl -b` on the server), or pass --accept nfs4-acls."
    return [ACLS_DROPPED.at(subject, message, fix)]


def refusal(source: object, destination: object, said: Mapping[str, str]) -> MigrateError | None:
    """A pass looks for ACLs again, since a sync-back has no preflight and the app runs on."""
    findings = [
        *acl_findings("", source, said.get("source_acls", "")),
        *destination_acl_findings("", destination, said.get("destination_acls", "")),
    ]
    return MigrateError(findings[0].message, findings[0].fix) if findings else None


def tolerated(accepted: Collection[str]) -> dict[str, str]:
    """For each side, the first words of `find_acls` on which a pass goes on."""
    sides = {"source": acl_findings, "destination": destination_acl_findings}
    return {
        f"{side}_acls_tolerated": " ".join(
            word
            for word in ("wider", "found", "unknown")
            for finding in findings("", "", word)
            if finding.code in accepted and finding.code != ACLS_WIDENED.name
        )
        for side, findings in sides.items()
    }


def keeps_acls(source: Folder, destination: Folder, accepted: Collection[str]) -> bool:
    """Through mounts. Another server may know other users, or store the same ACL differently."""
    is_one_server = source.is_on_nfs and server_key(source.server) == server_key(destination.server)
    return is_one_server and ACLS_DROPPED.name not in accepted
