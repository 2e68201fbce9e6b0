"""Finds what the Select options ask for, and the plan does not do."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from migrator.model import kinds
from migrator.model.drivers import may_be_nfs, nfs_folder_of
from migrator.model.errors import UsageError
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder, clean_path, is_within, server_key
from migrator.model.objects import Obj, dig, key_of, labels_of, name_of
from migrator.model.options import Options
from migrator.model.patterns import is_pattern, named_by
from migrator.model.plan import Plan, Volume
from migrator.model.storage import class_of, folder_of
from migrator.model.units import listed
from migrator.model.well_known import is_scratch
from migrator.planning import stays
from migrator.planning.exports import export_of_class
from migrator.planning.inline_volumes import keys_of
from migrator.planning.selection import Selection
from migrator.planning.view import View
from migrator.provisioners.legacy import origin_of
from migrator.workloads.pods import volumes_in

NOTHING_MATCHES = Code("nothing-matches", "error", "A Select option matches nothing.", True)
CANNOT_MOVE = Code("cannot-move", "error", "Something that was asked for cannot move.", True)
NOTHING_LEGACY = Code(
    "nothing-legacy", "info", "--namespace or --selector matches only volumes that need no move."
)

_FILTERS = ("namespace", "selector")
_NAMES = ("claim", "source_class", "source_provisioner", "from_server")
_NOT_NAMED = "moves only if --claim or --source-class names it, and it goes to a class"
_NOT_A_SOURCE = {
    *("accessModes", "capacity", "claimRef", "mountOptions", "nodeAffinity", "volumeMode"),
    *("persistentVolumeReclaimPolicy", "storageClassName", "volumeAttributesClassName"),
}


@dataclass
class _Thing:
    """A claim, an unbound PV or an inline volume, whatever its storage."""

    key: str
    labels: dict[str, str]
    storage_class: str = ""
    provisioner: str | None = None
    folder: Folder | None = None
    servers: Collection[str] = ()
    """Those that it may be on, where it has no folder."""
    is_claimed: bool = True
    why_unplanned: str = ""
    """Empty where only the Select options can have kept it out of the plan."""
    is_pending: bool = False
    may_be_anywhere: bool = False
    volume: Volume | None = None

    @property
    def moves(self) -> bool:
        return self.volume is not None and self.volume.route != "skip"

    @property
    def why_it_stays(self) -> str:
        return self.volume.reason if self.volume else self.why_unplanned

    def is_taken_by(self, selection: Selection) -> bool:
        return (
            (
                selection.takes_any_server([self.folder.server] if self.folder else self.servers)
                or (self.may_be_anywhere and self.moves)
            )
            and selection.takes_class(self.storage_class, self.provisioner)
            and selection.takes_claim(self.key if self.is_claimed else None, self.labels)
        )


def request_findings(view: View, plan: Plan) -> list[Finding]:
    return list(_Requests(view, plan).findings())


class _Requests:
    def __init__(self, view: View, plan: Plan) -> None:
        self._view, self._plan, self._options = view, plan, plan.options
        self._things = [*_claims_and_pvs(view, plan), *_inline_volumes(view, plan)]
        selection = Selection(plan.options)
        self._selected = [t for t in self._things if t.moves or t.is_taken_by(selection)]
        self._moved_classes = {move.source for move in plan.classes}
        self._named = {key for keys in plan.options.keys_by_claim.values() for key in keys}

    def findings(self) -> Iterator[Finding]:
        options, keys = self._options, {thing.key for thing in self._things}
        for setting, words in {"--claim": options.claim, **options.keys_by_claim}.items():
            for key in words:
                if not is_pattern(key) and key not in keys:
                    raise UsageError(
                        f"There is no claim {key}.", "`kubectl get pvc -A` lists them."
                    )
                if is_pattern(key) and not named_by(key, keys):
                    yield _no_match(f"{setting} {key}")
        yield from _refusals([thing for thing in self._selected if self._is_refused(thing)])
        taken = {thing.key for thing in self._selected}
        for name in (*_FILTERS, *_NAMES):
            values = getattr(options, name)
            # A config may list thousands.
            values = [key for key in values if key not in taken] if name == "claim" else values
            # Other names of a server are added to the given one, and any of them may match.
            for group in [values] if name == "from_server" and values else ([v] for v in values):
                yield from self._about_value(name, group)
        if not any(getattr(options, name) for name in (*_FILTERS, *_NAMES)):
            yield from self._about_idle("the plan", self._selected)

    def _is_refused(self, thing: _Thing) -> bool:
        """Whether it was asked for by name, or as a part of what was, and stays all the same."""
        options, why = self._options, thing.why_it_stays
        route = options.route_of(thing.key)
        if thing.moves or route == "skip" or not (why and thing.is_claimed):
            return False
        if why in (stays.SKIPPED, stays.IN_PLACE) and not self._is_to_change(thing):
            return False
        if why == stays.SKIPPED or (why == stays.ON_CSI and options.to == "csi"):
            return False
        if options.claim or thing.key in self._named:
            return not (thing.is_pending and thing.storage_class in self._moved_classes)
        is_a_part = options.source_class or options.source_provisioner or options.from_server
        return bool(is_a_part or (options.has_twins and thing.volume)) and not (
            thing.is_pending or why in (stays.OWN_MOUNT, stays.EPHEMERAL)
        )

    def _is_to_change(self, thing: _Thing) -> bool:
        return bool(thing.volume and (thing.volume.sizes or thing.volume.excludes))

    def _about_value(self, name: str, values: list[str]) -> Iterator[Finding]:
        subject, alone = f"--{name.replace('_', '-')} {values[0]}", _only(name, values)
        matched = [thing for thing in self._selected if thing.is_taken_by(alone)]
        classes = [
            name_of(one)
            for one in self._view.snapshot.all(kinds.STORAGE_CLASS)
            if name in _NAMES and self._takes_class(alone, one)
        ]
        if name in _FILTERS and matched:
            yield from self._about_idle(subject, matched)
        if matched or not self._moved_classes.isdisjoint(classes):
            return
        if others := [thing.key for thing in self._things if thing.is_taken_by(alone)]:
            yield NOTHING_MATCHES.at(
                subject,
                f"It matches {listed(others)}, which the other Select options leave out.",
                "A volume must match all of them. Leave one out, or make two plans.",
            )
        elif classes:
            yield CANNOT_MOVE.at(
                subject,
                f"It matches the class {listed(classes)}, which has no volume, and which this plan "
                "would not change.",
                "Leave the option out.",
            )
        elif name == "from_server" and (hidden := [t for t in self._things if t.may_be_anywhere]):
            yield CANNOT_MOVE.at(
                subject,
                f"No volume names it. {listed([thing.key for thing in hidden])} may be there: "
                f"{hidden[0].why_unplanned}.",
                f"If it is there, add --source-class {hidden[0].storage_class or 'NAME'}. "
                f"`migrate doctor --server {values[0]}` lists what needs the server.",
            )
        else:
            yield _no_match(subject)

    def _takes_class(self, alone: Selection, storage_class: Obj) -> bool:
        export = export_of_class(self._view, storage_class)
        return (
            not alone.narrows_claims
            and alone.takes_class(name_of(storage_class), storage_class["provisioner"])
            and alone.takes_server(export.server if export else "")
        )

    def _about_idle(self, subject: str, matched: list[_Thing]) -> Iterator[Finding]:
        """Where nothing was named, only the legacy volumes are meant, if there are any."""
        options = self._options
        claimed = [t for t in matched if t.is_claimed and not t.is_pending and t.why_it_stays]
        is_served = (
            any(getattr(options, name) for name in _NAMES)
            or any(
                t.moves or t.why_it_stays == stays.SKIPPED or self._has_arrived(t) for t in matched
            )
            or not self._moved_classes.isdisjoint(thing.storage_class for thing in matched)
        )
        if is_served or not claimed:
            return
        message = f"Nothing that it selects moves. {claimed[0].key}: {claimed[0].why_it_stays}."
        if options.to != "subdir" or options.nfs_server or options.nfs_path or options.dest_class:
            fix = "Name what is to move with --claim, --source-class or --from-server."
            yield CANNOT_MOVE.at(subject, message, fix)
        elif not claimed[0].volume and subject.startswith("--"):
            yield NOTHING_LEGACY.at(subject, message, "Nothing to do.")

    def _has_arrived(self, thing: _Thing) -> bool:
        """As after an earlier plan with the same options."""
        options, folder = self._options, thing.folder
        if wanted := options.class_for(thing.key) or options.dest_class:
            return thing.storage_class == wanted
        return (
            folder is not None
            and server_key(options.nfs_server or folder.server) == server_key(folder.server)
            and is_within(folder.path, clean_path(options.nfs_path or "/"))
            and (options.to != "csi" or thing.why_it_stays == stays.ON_CSI)
        )


def _only(name: str, values: list[str]) -> Selection:
    given: dict[str, Any] = {name: values}
    return Selection(Options(**given))


def _no_match(subject: str) -> Finding:
    return NOTHING_MATCHES.at(
        subject, "It matches no claim, volume or class.", "Check the spelling."
    )


def _refusals(things: list[_Thing]) -> Iterator[Finding]:
    for thing in things:
        yield CANNOT_MOVE.at(
            thing.volume.claim_ref if thing.volume else f"{kinds.PVC.name}/{thing.key}",
            f"It is selected, and cannot move: {thing.why_it_stays}.",
            f"To go on without it, set `{thing.key}: skip` under claim-routes, or pass --accept "
            f"{CANNOT_MOVE.name}.",
        )


def _claims_and_pvs(view: View, plan: Plan) -> Iterator[_Thing]:
    # By claim: a volume that has moved is bound to another PV than the plan's.
    by_claim = {v.claim: v for v in plan.volumes if v.claim_uid}
    by_pv = {volume.pv: volume for volume in plan.volumes}
    seen = set()
    for pv in view.snapshot.all(kinds.PV):
        claim, spec = view.claim_bound_to(pv), pv["spec"]
        if is_scratch(claim or pv) or (claim and is_scratch(pv)):
            continue
        thing = _Thing(
            key=key_of(claim) if claim else f"PV {name_of(pv)}",
            labels=labels_of(claim or pv),
            storage_class=class_of(claim or pv) or class_of(pv),
            provisioner=origin_of(pv),
            folder=nfs_folder_of(spec),
            servers=view.servers_of(pv),
            is_claimed=claim is not None,
            volume=by_pv.get(name_of(pv)) or (by_claim.get(key_of(claim)) if claim else None),
        )
        if not folder_of(spec):
            kind = dig(spec, "csi", "driver") or min(spec.keys() - _NOT_A_SOURCE, default="unknown")
            thing.why_unplanned = f"its PV is of the kind {kind}, which {_NOT_NAMED}"
            thing.may_be_anywhere = may_be_nfs(spec) and not thing.servers
        seen.add(thing.key)
        yield thing
    for claim in view.snapshot.all(kinds.PVC):
        if key_of(claim) not in seen and not is_scratch(claim):
            pv_name = dig(claim, "spec", "volumeName")
            yield _Thing(
                key_of(claim),
                labels_of(claim),
                class_of(claim),
                dig(view.storage_class(class_of(claim)), "provisioner"),
                why_unplanned=f"its PV {pv_name} is not in the cluster or the dump"
                if pv_name
                else "it is Pending, and has no volume",
                is_pending=not pv_name,
            )
    # As the plan has them: they may have left their server, or be between two PVs.
    for volume in plan.volumes:
        if volume.claim and not volume.is_inline:
            claim = view.snapshot.get(volume.claim_ref)
            old = view.snapshot.get(kinds.PV.ref(volume.pv))
            if volume.app or not claim:
                labels = labels_of(claim) if claim else {}
                yield _Thing(
                    volume.claim,
                    labels,
                    volume.storage_class,
                    volume.provisioner,
                    volume.folder if volume.export else None,
                    view.servers_of(old) if old else (),
                    is_claimed=bool(volume.app),
                    volume=volume,
                )


def _inline_volumes(view: View, plan: Plan) -> Iterator[_Thing]:
    planned = [volume for volume in plan.volumes if volume.is_inline]
    by_key = {key: volume for volume in planned for key in (*keys_of(view, volume), volume.claim)}
    for workload in dict.fromkeys(w for _, w in view.consumers.inline_mounts if not w.is_spent):
        mounts = {
            f"{key_of(workload.obj)}:{mount.get('name')}": folder
            for member in workload.members
            for mount in volumes_in(member)
            if (folder := folder_of(mount))
        }
        for key, folder in mounts.items():
            volume = by_key.get(key)
            why = "an inline volume, which only --from-server selects" * (
                not plan.options.from_server
            )
            yield _Thing(
                key,
                labels_of(workload.obj),
                folder=volume.folder if volume else folder,
                why_unplanned=why,
                volume=volume,
            )
