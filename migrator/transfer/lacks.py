"""What a destination cannot hold: what is harmless, what is a loss, and what to say of each."""

import re
from collections.abc import Collection
from typing import NamedTuple

from migrator.model.errors import BlockedError, MigrateError
from migrator.model.findings import Code
from migrator.model.locations import Location
from migrator.transfer.script import Variables

XATTRS_DROPPED = Code(
    "xattrs-dropped", "error", "The destination cannot hold a file's xattrs.", waivable=True
)
POSIX_ACLS_DROPPED = Code(
    "acls-dropped", "error", "The destination cannot hold a file's POSIX ACL.", waivable=True
)
OWNERS_DROPPED = Code(
    "owners-dropped", "error", "The destination cannot keep files' owners.", waivable=True
)
HARD_LINKS_SPLIT = Code(
    "hard-links-split", "error", "The destination cannot hold hard links.", waivable=True
)
SNAPSHOTS_SKIPPED = Code(
    "snapshots-skipped",
    "error",
    "A .snapshot or .zfs at a volume's root may be the filer's, or the app's own.",
    waivable=True,
)


class _Loss(NamedTuple):
    what: str
    code: Code | None = None
    effect: str = ""
    """Of accepting it."""
    complaint: str = ""
    """What rsync or the agent says on meeting one, as a regular expression."""


_LOSSES = {
    "xattrs": _Loss("xattrs", XATTRS_DROPPED, "the copy has none", r"xattr|not supported"),
    "acls": _Loss("POSIX ACLs", POSIX_ACLS_DROPPED, "the copy has modes alone", "set_acl"),
    "hard-links": _Loss(
        "hard links", HARD_LINKS_SPLIT, "each name becomes a file of its own", r"link .* => "
    ),
    "owners": _Loss("owners", OWNERS_DROPPED, "all files get one owner, and lose setuid bits"),
    # A copy could grant more than its source.
    "modes": _Loss("modes"),
    # Damage could not be told from an app's own writes.
    "times": _Loss("modification times"),
}
_HARMLESS = {
    "link-times": "does not keep the times of symbolic links, so those are not compared",
    "held-times": "forgets a time that is set just after a write, so each is set a second time",
    "fine-times": "rounds times, so those are compared to within 2 s",
}


def variables(lacks: Collection[str], accepted: Collection[str]) -> Variables:
    """For lacks.sh."""
    may_drop = _may_drop(accepted) + ["snapshots"] * (SNAPSHOTS_SKIPPED.name in accepted)
    return {"lacks": " ".join(sorted(lacks)), "may_drop": " ".join(may_drop)}


def _may_drop(accepted: Collection[str]) -> list[str]:
    return [word for word, loss in _LOSSES.items() if loss.code and loss.code.name in accepted]


def remarks(lacks: Collection[str], accepted: Collection[str]) -> list[str]:
    """Each completes a sentence that begins with the destination."""
    dropped = (_LOSSES[word] for word in _may_drop(accepted) if word in lacks)
    return [
        *(text for word, text in _HARMLESS.items() if word in lacks),
        *(f"cannot hold {loss.what}, so {loss.effect}, as was accepted" for loss in dropped),
    ]


def refusal(destination: Location, word: str, evidence: str = "") -> MigrateError:
    loss = _LOSSES[word]
    fix = "Use a destination that can, or mend its export and run the command again."
    if loss.code:
        fix += f" Or run `migrate plan --refresh --accept {loss.code.name}`: {loss.effect}."
    message = f"{destination} cannot hold the {loss.what} of the files that are to go there."
    return BlockedError(f"{message} {evidence}".rstrip(), fix)


def doubt_about_snapshots(source: Location, name: str) -> MigrateError:
    return BlockedError(
        f"{source} has a folder {name} with only folders in it. Nothing shows whether it is the "
        "app's own, or holds the filer's snapshots.",
        "If it is the app's, put any file directly into it, and it is copied. If it is the "
        f"filer's, run `migrate plan --refresh --accept {SNAPSHOTS_SKIPPED.name}`.",
    )


def behind(failure: MigrateError, lacks: Collection[str]) -> str | None:
    """The lack that explains why a pass failed."""
    likeliest_first = ("acls", "hard-links", "xattrs")
    met = (w for w in likeliest_first if re.search(_LOSSES[w].complaint, failure.message))
    return next((word for word in met if word in lacks), None)
