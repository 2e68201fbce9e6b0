"""Pairs each app with its twin: what the same manifests have made in the other cluster or
namespace."""

from collections.abc import Container, Iterator

from migrator.model import kinds
from migrator.model.destinations import ANY_CLASS
from migrator.model.findings import Code, Finding, for_app
from migrator.model.names import AppName
from migrator.model.objects import Obj, dig, namespace_of, uid_of
from migrator.model.options import Options
from migrator.model.plan import App, Install, Volume
from migrator.model.units import listed
from migrator.planning.assessment import Assessment, assess, workloads_using
from migrator.planning.checks import check_app
from migrator.planning.checks.pods import ORDERED_RESTART, ROLLOUT_UNFINISHED
from migrator.planning.view import View
from migrator.provisioners.catalog import DESTINATIONS
from migrator.provisioners.destination import Destination
from migrator.workloads.consumers import Workload
from migrator.workloads.pods import claim_names_in, claim_prefixes_in

NO_TWIN = Code("no-twin", "error", "Nothing would run on an app's data after its move.", True)
TWIN_AT_ZERO = Code("twin-at-zero", "warning", "A twin is scaled to zero, and will be scaled up.")
TWIN_DIFFERS = Code("twin-differs", "error", "An app and its twin do not have the same PVCs.")
OF_NO_CONCERN_TO_A_TWIN = (ROLLOUT_UNFINISHED.name, ORDERED_RESTART.name)
"""A twin with no data need not be healthy."""


def claim_asked_for(dest: View, volume: Volume) -> Obj | None:
    """The twin's claim or, where that is missing, the template that it would be made from."""
    key = volume.twin_claim or ""
    members = (member for user in dest.consumers.of_claim(key) for member in user.members)
    templates = (claim_prefixes_in(member).get(key.rpartition("-")[0]) for member in members)
    return dest.snapshot.get(volume.claim_on("new")) or next(filter(None, templates), None)


def destination_of_twin(options: Options, install: Install) -> Destination | None:
    """None for a class on NFS that exists, of which nothing needs asking."""
    if install.is_taken_as_it_is:
        return None if install.export else DESTINATIONS[ANY_CLASS]
    return DESTINATIONS[options.to]


def _without_counterparts(old: list[Workload], twins: list[Workload]) -> list[str]:
    """A twin may have another name, so one that is left over stands in for one that lacks."""

    def by_name(workloads: list[Workload], of_cron_jobs: bool) -> dict[str, str]:
        lasting = (w for w in workloads if w.ref.kind != kinds.JOB and not w.is_spent)
        some = (w.name for w in lasting if (w.ref.kind == kinds.CRON_JOB) == of_cron_jobs)
        return {name.rpartition("/")[2]: name for name in some}

    groups = ((by_name(old, cron), by_name(twins, cron)) for cron in (False, True))
    return [
        name
        for own, theirs in groups
        if len(own) > len(theirs)
        for short, name in own.items()
        if short not in theirs
    ]


class Pairing:
    def __init__(
        self,
        view: View,
        dest: View,
        options: Options,
        installs: dict[str, Install],
        moving: list[Volume],
        staged_pvs: Container[str],
    ) -> None:
        self._view, self._dest, self._options = view, dest, options
        self._installs, self._staged_pvs = installs, staged_pvs
        self._volumes: dict[str | None, list[Volume]] = {}
        for volume in moving:
            self._volumes.setdefault(volume.app, []).append(volume)
        self._taken: dict[str, str] = {}

    def pair(self, app: App) -> list[Finding]:
        """Sets its `twin`."""
        own = self._volumes[app.name]
        volumes = [volume.as_seen_on("new") for volume in own]
        claims = [volume.claim or "" for volume in volumes]
        users = {w: None for key in claims for w in self._dest.consumers.of_claim(key)}
        twin = app.twin = App(
            name=AppName.on("new", app.name),
            claims=claims,
            workloads=sorted(workload.name for workload in users),
            workload_uids={w.name: uid_of(w.obj) for w in users if w.name == str(w.ref)},
            namespaces=sorted({volume.claim_ref.namespace for volume in volumes}),
        )
        assessment = assess(self._dest, app.on("new"), volumes)
        twin.pauses = [str(ref) for ref in assessment.holds.pauses]
        old = [w for w in workloads_using(self._view, own, []) if not w.is_spent]
        findings = [
            *(f for f in check_app(assessment) if f.code not in OF_NO_CONCERN_TO_A_TWIN),
            *self._about_missing(app, own, old, assessment.workloads),
            *self._about_other_claims(app, old),
            *self._about_replicas(own, old, assessment),
        ]
        for volume in (volume for volume in volumes if volume.install):
            if to := destination_of_twin(self._options, self._installs[volume.install or ""]):
                snapshot = self._dest.snapshot
                findings += to.check_app(snapshot, self._options, [volume], assessment.workloads)
        for name in twin.workloads:
            if (other := self._taken.setdefault(name, app.name)) != app.name:
                message = f"It mounts PVCs of both {other} and {app.name}, which move apart."
                findings.append(TWIN_DIFFERS.at(name, message, "Give it the old app's manifest."))
        return for_app(app.name, list(dict.fromkeys(findings)))

    def _about_missing(
        self, app: App, volumes: list[Volume], old: list[Workload], twins: list[Workload]
    ) -> Iterator[Finding]:
        def is_mounted(view: View, key: str | None) -> bool:
            return any(not workload.is_spent for workload in view.consumers.of_claim(key or ""))

        unmounted = [
            volume.twin_claim or ""
            for volume in volumes
            if is_mounted(self._view, volume.claim)
            and not is_mounted(self._dest, volume.twin_claim)
        ]
        context = self._dest.snapshot.identity.context
        where = f" in {context}" if context else ""
        lacking = _without_counterparts([w for w in old if w.name not in app.held], twins)
        if unmounted or lacking:
            yield NO_TWIN.at(
                app.name,
                f"No workload{where} mounts {listed(unmounted)}, so the app would stay down."
                if unmounted
                else f"{listed(lacking)} has no twin{where}, so it would stay down.",
                "Deploy its manifests there, and plan again. To deploy them after the move, pass "
                f"--accept {NO_TWIN.name}.",
            )

    def _about_other_claims(self, app: App, old: list[Workload]) -> Iterator[Finding]:
        """The old app stops for good, so a claim that is left out would be missed in silence."""
        mounted = {
            f"{namespace_of(member)}/{name}"
            for workload in old
            if workload.name not in app.held
            for member in workload.members
            for name in claim_names_in(member)
        }
        for key in sorted(mounted - {*app.claims, *app.shared_claims}):
            claim = self._view.snapshot.get(kinds.PVC.ref(*key.split("/")[::-1]))
            owners = dig(claim, "metadata", "ownerReferences", default=[])
            is_ephemeral = any(owner["kind"] == kinds.POD.name for owner in owners)
            if (
                dig(claim, "spec", "volumeName")
                and not is_ephemeral
                and self._options.route_of(key) != "skip"
            ):
                yield TWIN_DIFFERS.at(
                    f"{kinds.PVC.name}/{key}",
                    f"{app.name} mounts it too, and it does not move, so the twin would start "
                    "without its data.",
                    f"Select it too, or set `{key}: skip` under claim-routes.",
                )

    def _about_replicas(
        self, volumes: list[Volume], old: list[Workload], twin: Assessment
    ) -> Iterator[Finding]:
        # After a rollback it is migrate that holds the twin at zero.
        if not any(w.replicas for w in old) or any(v.pv in self._staged_pvs for v in volumes):
            return
        for workload in (w for w in twin.workloads if dig(w.obj, "spec", "replicas") == 0):
            if managers := self._dest.holds.managers.syncing(workload.obj):
                yield NO_TWIN.at(
                    workload.ref,
                    f"It has 0 replicas, and {managers[0]} would keep it so.",
                    "Commit its replicas, and plan again. To do that after the move, pass --accept "
                    f"{NO_TWIN.name}.",
                )
            else:
                yield TWIN_AT_ZERO.at(
                    workload.ref,
                    "It has 0 replicas. The move gives it as many as the old app had Ready.",
                    "Afterwards, put that number in its manifest.",
                )
