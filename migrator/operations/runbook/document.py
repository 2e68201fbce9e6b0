"""The runbook as Markdown, the one source of its words."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from migrator.model.plan import Plan, Volume
from migrator.model.plan_file import read_plan
from migrator.model.units import count, listed
from migrator.model.well_known import STATE_NAMESPACE
from migrator.operations.choosing import choose_apps
from migrator.operations.git_changes import git_changes
from migrator.operations.runbook import folding
from migrator.operations.runbook.markdown import environment
from migrator.operations.runbook.timeline import Slot, lengths_of_waves, timeline
from migrator.operations.session import progress_of
from migrator.operations.status import status_of
from migrator.planning.checks.claims import VOLUME_PINNED
from migrator.planning.checks.git import AWAITS_GIT
from migrator.planning.checks.inline import EDIT_INLINE_PATH, INLINE_UNDER_MANAGER
from migrator.planning.checks.renames import EDIT_CLASS_NAME, RENAME_UNDER_MANAGER
from migrator.planning.class_checks import CLASS_IN_GIT, CLASS_IN_HELM, CLASS_LEFT
from migrator.planning.inventory import STATIC_VOLUME
from migrator.planning.sharing import FOLDER_SHARED
from migrator.routes import Does
from migrator.state.history import commands
from migrator.state.records import ApplyRequest
from migrator.transfer.forecasts import CTIME_MAY_FREEZE

_FOLLOW_UPS = (
    AWAITS_GIT,
    CLASS_IN_GIT,
    CLASS_IN_HELM,
    CLASS_LEFT,
    EDIT_CLASS_NAME,
    EDIT_INLINE_PATH,
    INLINE_UNDER_MANAGER,
    VOLUME_PINNED,
    FOLDER_SHARED,
    RENAME_UNDER_MANAGER,
    STATIC_VOLUME,
)


@dataclass(frozen=True)
class Runbook:
    plan: Plan
    title: str
    markdown: str
    slots: list[Slot]
    by_hand: tuple[Path, str] | None
    """The file that tells how to finish a swap with kubectl, and its text."""


def write_runbook(plan_path: Path, wave: str | None = None) -> Runbook:
    """From the plan and its journal alone, so that it can be made far from the cluster."""
    whole = read_plan(plan_path)
    store = progress_of(whole, plan_path, None)
    plan = _narrowed(whole, wave) if wave else whole
    statuses = {app.name: app for app in status_of(plan, store).apps}
    statuses |= {pod.name: pod for app in statuses.values() for pod in app.pods}
    for name, seconds in store.run().planned_downtimes.items():
        if name in statuses:
            statuses[name].estimated_downtime_seconds = seconds
    parallel = ApplyRequest().parallel
    slots = timeline(plan.by_pod(), list(statuses.values()), parallel)
    apps = [app for app in plan.apps if not plan.is_blocked(app)]
    follow_up_codes = {code.name for code in _FOLLOW_UPS}
    cautions, more_cautions = folding.few_of_each(
        [f for f in plan.findings if f.severity != "info" and f.code not in follow_up_codes]
    )
    planned = [slot.planned.end for slot in slots if slot.planned]

    def taking(that: Does) -> list[Volume]:
        return [volume for app in apps for volume in plan.volumes_of(app, that)]

    title = _title(plan) + (f", wave {wave}" if wave else "")
    actions = Counter(change.action for change in git_changes(plan, store))
    sizes = [volume.bytes for volume in taking(Does.COPY_DATA)]
    restarting, by_hand = list(filter(plan.restarts, apps)), None
    if restarting and not plan.options.has_twins:
        by_hand = plan_path.with_suffix(f"{f'.{wave}' if wave else ''}.by-hand.md")
    render = partial(
        _render,
        plan=plan,
        title=title,
        wave=wave,
        waves=[name for name in plan.waves if any(app.wave == name for app in apps)],
        other_waves=[name for name in whole.waves if wave and name != wave],
        history=commands(store),
        receipts=[r for r in store.receipts() if any(r.claim in app.claims for app in apps)],
        # A leading dash would read as an option.
        path=f"./{plan_path}" if str(plan_path).startswith("-") else plan_path,
        mover="job"
        if any(map(plan.goes_to_a_class, plan.volumes))
        else store.run().overrides.get("mover", plan.options.mover),
        status=statuses,
        has_run=any(app.downtime_seconds is not None for app in statuses.values()),
        apps=apps,
        rolling=[app for app in apps if app.pods],
        blocked=list(filter(plan.is_blocked, plan.apps)),
        restarting=restarting,
        interrupted={a.name for a in restarting if folding.is_interrupted(plan, a, statuses)},
        by_hand=by_hand,
        copied=taking(Does.COPY_DATA),
        copied_bytes=None if None in sizes else sum(filter(None, sizes)),
        in_place=taking(Does.KEEP_FILES),
        at_new_addresses=taking(Does.FIND_COPY),
        placed=[volume for volume in taking(Does.RESTART) if volume.new_folder],
        emptied=taking(Does.START_EMPTY),
        is_large=folding.is_large(plan),
        longest_down=folding.longest_down(plan, statuses),
        parallel=parallel,
        window_seconds=max(planned, default=0) if len(planned) == len(slots) else None,
        wave_seconds=lengths_of_waves(slots),
        skipped=[v.claim or v.pv for v in plan.volumes if v.route == "skip"],
        ctime_may_freeze=sorted(
            {f.object for f in plan.findings if f.code == CTIME_MAY_FREEZE.name}
        ),
        follow_ups=[f for f in plan.findings if f.code in follow_up_codes],
        git_changes=[
            f"{count(number, 'object')} to {action}" for action, number in actions.items()
        ],
        edits_apps=bool(actions["edit"]),
        resized=[volume for volume in taking(Does.REBIND) if volume.sizes],
        changes_modes=any(volume.access_modes for volume in plan.volumes),
        cautions=cautions,
        more_cautions=more_cautions,
        helm_releases=_legacy_releases(plan),
        state_namespace=STATE_NAMESPACE,
    )
    its_file = (by_hand, render("by_hand")) if by_hand else None
    return Runbook(plan, title, render("runbook"), slots, its_file)


def _render(name: str, **values: object) -> str:
    return environment().get_template(f"runbook/{name}.md.j2").render(values)


def _narrowed(plan: Plan, wave: str) -> Plan:
    apps = choose_apps(plan, wave=wave)
    ours = {None, *(app.name for app in apps)}
    return plan.model_copy(
        update={
            "apps": apps,
            "waves": [wave],
            "volumes": [volume for volume in plan.volumes if volume.app in ours],
            "findings": [finding for finding in plan.findings if finding.app in ours],
        }
    )


def _title(plan: Plan) -> str:
    """Names the provisioners that are left or, for a hand-written PV, its export."""
    sources = {v.provisioner or str(v.location.root) for v in plan.volumes if v.app}
    sources = sources or {move.source_provisioner or move.source for move in plan.classes}
    if not sources:
        return "Runbook: nothing to move"
    return f"Runbook: moving volumes off {listed(sorted(sources))}"


def _legacy_releases(plan: Plan) -> list[tuple[str, str]]:
    """Each one's namespace and name."""
    managers = {name for owned in plan.classes for name in owned.managed_by}
    managers |= {name for owned in plan.legacy for name in owned.managed_by}
    releases = (name.removeprefix("Helm release ") for name in managers if name.startswith("Helm "))
    return sorted((parts[0], parts[2]) for name in releases if (parts := name.partition("/"))[2])
