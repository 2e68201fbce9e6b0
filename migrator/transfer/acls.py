"""NFSv4 ACLs: where a copy keeps them, and what to say where it would drop them."""

from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder, server_key
from migrator.transfer.script import printable

ACLS_DROPPED = Code("nfs4-acls", "error", "Files have NFSv4 ACLs that a copy drops.", waivable=True)
ACLS_UNKNOWN = Code("nfs4-acls-unknown", "warning", "NFSv4 ACLs could not be looked for.")

COPY_FILTER = "--filter=+x_system.nfs4_acl"
_KEEP_THEM = "--route adopt or repoint keeps the files as they are."


def acl_findings(subject: str, source: object, said: str) -> list[Finding]:
    """`said` is what `find_acls` printed: nothing, `unknown`, or `found` and a path."""
    word, _, path = said.partition(" ")
    if word == "found":
        message = f"{source} has NFSv4 ACLs, as on {printable(path)}, which a copy would drop."
        return [ACLS_DROPPED.at(subject, message, f"{_KEEP_THEM} Or pass --accept nfs4-acls.")]
    if word == "unknown":
        message = (
            f"{source} may have NFSv4 ACLs, which its copy would not get. Looking for them needs "
            "getfattr."
        )
        return [ACLS_UNKNOWN.at(subject, message, f"Check with `nfs4_getfacl -R`. {_KEEP_THEM}")]
    return []


def keeps_acls(source: Folder, destination: Folder) -> bool:
    """Through mounts. Another server may know other users, or store the same ACL differently."""
    return source.is_on_nfs and server_key(source.server) == server_key(destination.server)
