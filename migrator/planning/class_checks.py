"""What the operator must know about the classes before they change."""

from collections.abc import Iterator, Sequence

from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import dig, key_of, name_of
from migrator.model.plan import ClassMove, Install
from migrator.model.storage import class_of, is_default_class
from migrator.model.units import count, listed
from migrator.planning.checks.git import awaits_git
from migrator.planning.classes import ClassPlanner, pending_claims
from migrator.planning.exports import ExportEvidence, deletion_of_class
from migrator.planning.view import View
from migrator.workloads.managers import MANAGERS

CLASS_MOVES = Code("class-handover", "info", "A class is re-created for the new provisioner.")
CLASS_RECREATED = Code("class-recreated", "warning", "A class that is gone is created again.")
CLASS_LEFT = Code("class-left", "warning", "With --dest-class, the old class stays broken.")
CLASS_IN_HELM = Code("class-in-helm", "warning", "Uninstalling a Helm release deletes the class.")
CLASS_IN_GIT = Code(
    "class-in-git", "error", "A GitOps controller would put the old class back.", waivable=True
)
CLASS_UNSERVED = Code("class-unserved", "warning", "A broken class has no known export.")
EXPORT_DIFFERS = Code(
    "class-export-differs", "warning", "A class's volumes and provisioner name different exports."
)
EXPORT_UNKNOWN = Code("class-export-unknown", "error", "Nothing shows which export a class means.")
DELETION_UNKNOWN = Code(
    "class-deletion-unknown", "warning", "A class's provisioner is not known to keep deleted data."
)
PATTERN_DROPPED = Code("pattern-dropped", "warning", "A class loses its pathPattern.")
DELETION_CHANGES = Code(
    "deletion-changes",
    "error",
    "The class of --dest-class may erase what the old one kept.",
    waivable=True,
)
SEVERAL_DEFAULTS = Code("several-defaults", "warning", "More than one class is the default.")
DEFAULT_CHANGES = Code(
    "default-changes", "error", "Re-creating a class would change the default.", waivable=True
)


def class_findings(
    view: View, moves: list[ClassMove], to_existing: Sequence[ClassMove] = ()
) -> Iterator[Finding]:
    waiting: dict[str, list[str]] = {}
    for claim in pending_claims(view):
        waiting.setdefault(class_of(claim), []).append(key_of(claim))
    made_anew = {move.source for move in moves}
    for move in {m.source: m for m in to_existing if m.source not in made_anew}.values():
        old = view.storage_class(move.source)
        is_nfs = move.source in view.pvs_by_class
        if old and move.name != move.source and (is_nfs or is_default_class(old)):
            yield from _about_move(move, waiting.get(move.source, []), is_new=False)
        yield from _about_deletion_today(move)
    for move in moves:
        yield from _about_move(move, waiting.get(move.source, []), is_new=True)
        yield from _about_managers(view, move) if move.source_uid else ()
        yield from _about_deletion_today(move)
        pattern = dig(view.storage_class(move.source), "parameters", "pathPattern")
        if pattern and not {"pathPattern", "subDir"} & set(move.manifest.get("parameters", {})):
            yield PATTERN_DROPPED.at(
                kinds.STORAGE_CLASS.ref(move.source),
                f"Its pathPattern {pattern!r} is not carried over, so new folders get the "
                "default names. The legacy provisioner ignores it.",
                "To have it obeyed, set it with --class-parameter.",
            )
    yield from _about_defaults(view, {move.source for move in moves if move.source_uid})


def _about_deletion_today(move: ClassMove) -> Iterator[Finding]:
    erases = move.deletion_today in ("delete", "unknown")
    if erases and move.deletion != "delete" and move.manifest.get("reclaimPolicy") != "Retain":
        yield DELETION_UNKNOWN.at(
            kinds.STORAGE_CLASS.ref(move.source),
            f"{move.source_provisioner or 'Its provisioner'} is not known to keep the folder of a "
            "deleted claim.",
            "Delete no claim of this class until `migrate apply` has set its PV to Retain.",
        )


def export_findings(
    planner: ClassPlanner, moves: list[ClassMove], installs: list[Install]
) -> Iterator[Finding]:
    for name, seen in planner.undecided.items():
        yield EXPORT_UNKNOWN.at(
            kinds.STORAGE_CLASS.ref(name),
            f"Nothing shows which export its new volumes belong on. {_describe(seen)}",
            f"Plan it alone and name the export: --source-class {name} --nfs-server SERVER "
            "--nfs-path PATH. Its volumes then move there too.",
        )
    roots = {install.name: install.root for install in installs}
    for move in moves:
        found = planner.evidence.get(move.source, ExportEvidence([], []))
        if len({*found.of_volumes, *found.of_provisioner}) > 1:
            yield EXPORT_DIFFERS.at(
                kinds.STORAGE_CLASS.ref(move.source),
                f"{_describe(found)} Its new volumes will be on {roots[move.install]}.",
                f"For another export, plan it alone: --source-class {move.source} --nfs-server "
                "SERVER --nfs-path PATH. Its volumes then move there too.",
            )


def _describe(seen: ExportEvidence) -> str:
    volumes, served = (listed(list(map(str, exports))) for exports in seen)
    return (f"Its volumes are under {volumes}" if volumes else "It has no volume") + (
        f"; its provisioner serves {served}." if served else "; no provisioner shows an export."
    )


def deletion_findings(
    view: View, planner: ClassPlanner, moves: list[ClassMove], installs: list[Install]
) -> Iterator[Finding]:
    """A --dest-class that exists already is taken as it is."""
    by_name = {install.name: install for install in installs}
    for move in moves:
        if move.name == move.source or move.deletion == "delete":
            continue
        old = view.storage_class(move.source)
        outcome = deletion_of_class(view, move.manifest)
        if is_any_class := not by_name[move.install].export:
            policies = dig(old, "reclaimPolicy"), move.manifest.get("reclaimPolicy")
            differs = bool(old) and "Retain" not in policies
        else:
            wanted = planner.successor(old, move.name, by_name[move.install], move.deletion)
            differs = move.manifest.get("parameters") != wanted.get("parameters")
        if differs and outcome in ("delete", None):
            fix = "Give --dest-class a new name, and the class is made to match"
            if is_any_class:
                fix = "Choose a class with `reclaimPolicy: Retain`"
            yield DELETION_CHANGES.at(
                kinds.STORAGE_CLASS.ref(move.name),
                f"The class {move.source} is set to {move.deletion} the folder of a deleted claim. "
                f"This one {'erases' if outcome else 'may erase'} it, once the move is finalized.",
                f"{fix}. Or pass --accept {DELETION_CHANGES.name}.",
            )


def unserved_findings(names: list[str]) -> Iterator[Finding]:
    for name in names:
        yield CLASS_UNSERVED.at(
            kinds.STORAGE_CLASS.ref(name),
            "Its provisioner is gone and no selected volume shows its export, so it stays broken.",
            "Name the export with --nfs-server and --nfs-path.",
        )


def _about_move(move: ClassMove, pending: list[str], *, is_new: bool) -> Iterator[Finding]:
    subject = kinds.STORAGE_CLASS.ref(move.source)
    provisioner = move.manifest["provisioner"]
    waiting = f"{count(len(pending), 'Pending claim')}" + (
        f", such as {pending[0]}," if pending[1:] else f" ({', '.join(pending)})"
    )
    if move.name != move.source and move.source_provisioner:
        yield CLASS_LEFT.at(
            subject,
            f"It stays with {move.source_provisioner}, default flag included"
            + (f"; {move.name} is new." if is_new else ".")
            + (f" {waiting} will not bind." if pending else ""),
            f"Point new claims at {move.name}"
            + (", or drop --dest-class to hand this class over." if is_new else "."),
        )
    elif move.name == move.source and not move.source_provisioner:
        yield CLASS_RECREATED.at(
            subject,
            f"It is gone. It will be created for {provisioner}, set to archive the folder of a "
            "deleted claim.",
            "To have it otherwise, pass --class-parameter.",
        )
    if not move.source_uid:
        return
    yield CLASS_MOVES.at(
        subject,
        f"It goes to {provisioner} for the whole cluster, whatever the selection."
        + (f" {waiting} will bind." if pending else ""),
        "Nothing to do: bound claims are not affected.",
    )


def _about_managers(view: View, move: ClassMove) -> Iterator[Finding]:
    subject = kinds.STORAGE_CLASS.ref(move.source)
    releases = [name for name in move.managed_by if name.startswith("Helm release ")]
    for release in releases:
        yield CLASS_IN_HELM.at(
            subject,
            f"It belongs to {release}. Uninstalling that release deletes the class, even "
            "once it is re-created, and upgrading it fails.",
            "Leave the release alone until the migration is finalized. Then uninstall it and "
            "run `migrate finalize` again at once: that puts the class back.",
        )
    if paused_by_migrate := awaits_git(view, subject, "`migrate apply --until prepared`"):
        yield paused_by_migrate
    elif managers := view.holds.managers.above(view.storage_class(move.source) or move.manifest):
        pausing = "; then ".join(
            MANAGERS[ref.kind].by_hand.format(name=ref.name, namespace=ref.namespace)
            for ref in managers
        )
        wanted = ", ".join(f"{k}: {v!r}" for k, v in move.manifest.get("parameters", {}).items())
        above = f" {', '.join(map(str, managers[:-1]))} would undo a pause of that one."
        yield CLASS_IN_GIT.at(
            subject,
            f"{managers[-1]} manages it, and would put the old class back."
            + above * bool(managers[:-1]),
            f"Pause {'each, in this order' if managers[:-1] else 'it'} ({pausing}), and commit "
            f"`provisioner: {move.manifest['provisioner']}` with `parameters: {{{wanted}}}` for "
            f"this class. Plan with --accept {CLASS_IN_GIT.name}, and undo the pausing after "
            "`migrate apply --until prepared`.",
        )


def _about_defaults(view: View, moving: set[str]) -> Iterator[Finding]:
    defaults = list(filter(is_default_class, view.snapshot.all(kinds.STORAGE_CLASS)))
    # The last is the one that Kubernetes takes: the newest, and of those the first by name.
    defaults.sort(key=name_of, reverse=True)
    defaults.sort(key=lambda found: str(dig(found, "metadata", "creationTimestamp", default="")))
    names = [name_of(found) for found in defaults]
    if len(names) < 2:
        return
    fix = (
        "Keep one: `kubectl annotate storageclass NAME "
        "storageclass.kubernetes.io/is-default-class- "
        "storageclass.beta.kubernetes.io/is-default-class-` for the others."
    )
    yield SEVERAL_DEFAULTS.at(
        kinds.STORAGE_CLASS.ref(names[-1]),
        f"{', '.join(names)} are all marked default. Kubernetes takes the newest, or before 1.26 "
        "refuses claims that name no class.",
        fix,
    )
    if older := [name for name in names[:-1] if name in moving]:
        yield DEFAULT_CHANGES.at(
            kinds.STORAGE_CLASS.ref(older[0]),
            f"Re-created, it would be the newest default and take over from {names[-1]}.",
            fix,
        )
