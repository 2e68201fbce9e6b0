"""Builds the plan's apps from its moving volumes."""

from itertools import pairwise

from migrator.model import kinds
from migrator.model.errors import UsageError
from migrator.model.findings import Finding, for_app
from migrator.model.objects import Obj, Ref, uid_of
from migrator.model.options import Hooks, Options
from migrator.model.patterns import named_by
from migrator.model.plan import App, Estimate, Volume
from migrator.model.storage import claim_key_of
from migrator.planning.assessment import assess, workloads_using
from migrator.planning.checks import check_app
from migrator.planning.checks.other_plans import held_by_other_plans
from migrator.planning.estimates import restart_seconds
from migrator.planning.grouping import Group, connected_groups, name_groups
from migrator.planning.manifest_edits import manifest_edits
from migrator.planning.rolling import plan_rolling
from migrator.planning.sharing import (
    Sharers,
    looks_on,
    reader_findings,
    sharers_of,
    sharing_findings,
)
from migrator.planning.view import View
from migrator.provisioners.catalog import by_destination
from migrator.routes import Does
from migrator.workloads.consumers import Workload, custom_owner
from migrator.workloads.rights import further_rights

_PASSING_KINDS = (kinds.CRON_JOB, kinds.JOB, kinds.POD)


def plan_apps(
    view: View, options: Options, moving: list[Volume], earlier: dict[str, str], taken: set[str]
) -> tuple[list[App], list[Finding]]:
    """Sets each volume's app. `earlier` and `taken` are the names that a refresh inherits."""
    by_claim = {volume.claim or "": volume for volume in moving}
    sharers = {claim: sharers_of(view, volume) for claim, volume in by_claim.items()}
    users = {
        claim: [w for w in workloads_using(view, [volume], sharers[claim].claims) if not w.is_spent]
        for claim, volume in by_claim.items()
    }
    held = _onlookers(view, by_claim, sharers, users)
    links = {
        claim: [
            *(claim_key_of(pv) for pv in sharers[claim].pvs if not looks_on(pv, volume)),
            *(key for key in sharers[claim].claims if key in by_claim),
            ("folder of", volume.follows or volume.pv),
            *((w.name,) for w in users[claim] if w not in held),
            *((custom_owner(w.obj) or w.ref,) for w in users[claim] if w not in held),
            *filter(None, [_operator_of(view.snapshot.get(volume.claim_ref))]),
        ]
        for claim, volume in by_claim.items()
    }
    members = [
        (claims, _best_first({w for claim in claims for w in users[claim]}))
        for claims in connected_groups(links)
    ]
    groups = [
        Group(claims, _lasting([w for w in found if w not in held])) for claims, found in members
    ]
    stopped = {workload for found in users.values() for workload in found} - held
    apps, findings = [], list(reader_findings(sharers.values(), stopped))
    for (claims, found), name in zip(members, name_groups(groups, earlier, taken), strict=True):
        shared = sorted({key for claim in claims for key in sharers[claim].claims} - set(claims))
        app = App(
            name=name,
            claims=claims,
            workloads=sorted({workload.name for workload in found}),
            workload_uids={w.name: uid_of(w.obj) for w in found if w.name == str(w.ref)},
            shared_claims=shared,
            held=sorted(workload.name for workload in found if workload in held),
            namespaces=sorted(
                {key.partition("/")[0] for key in (*claims, *shared)}
                | {workload.ref.namespace for workload in found}
            ),
            hooks=hooks_for(name, claims, options),
        )
        volumes = [by_claim[claim] for claim in claims]
        findings += for_app(name, _describe(view, options, app, volumes, sharers))
        apps.append(app)
    return apps, findings


def _operator_of(claim: Obj | None) -> tuple[Ref] | None:
    owner = claim and custom_owner(claim)
    return (owner,) if owner else None


def _onlookers(
    view: View,
    volumes: dict[str, Volume],
    sharers: dict[str, Sharers],
    users: dict[str, list[Workload]],
) -> set[Workload]:
    """The workloads that reach moving volumes only through a folder above them, and that a patch
    can stop. Several apps can hold such a one together."""
    direct: set[Workload] = set()
    for claim, volume in volumes.items():
        near = [claim_key_of(pv) or "" for pv in sharers[claim].pvs if not looks_on(pv, volume)]
        direct.update(w for key in (claim, *near) for w in view.consumers.of_claim(key))
        for folder in volume.known_folders[:1]:
            direct.update(view.consumers.inline.at_or_inside(folder))
    everyone = {workload for found in users.values() for workload in found}
    return {w for w in everyone - direct if not (w.operator or w.is_bare_pod)}


def _best_first(workloads: set[Workload]) -> list[Workload]:
    return sorted(workloads, key=lambda w: (w.ref.kind in _PASSING_KINDS, w.ref.name, w.ref))


def _lasting(workloads: list[Workload]) -> list[Ref]:
    """Those that an app may be named after: a Job or a generated name is gone by the next plan."""
    return [
        workload.operator or workload.ref
        for workload in workloads
        if workload.operator
        or not (workload.ref.kind == kinds.JOB or workload.obj["metadata"].get("generateName"))
    ]


def hooks_for(name: str, claims: list[str], options: Options) -> Hooks | None:
    keys = [key for key in (name, *claims) if key in options.hooks]
    keys = keys or [key for key in options.hooks if named_by(key, (name, *claims))][:1]
    if others := [key for key in keys if options.hooks[key] != options.hooks[keys[0]]]:
        raise UsageError(
            f"The config's `hooks` for {keys[0]} and {others[0]} differ, and both mean the app "
            f"{name}.",
            "Join their commands in one entry.",
        )
    return options.hooks[keys[0]] if keys else None


def _describe(
    view: View, options: Options, app: App, volumes: list[Volume], sharers: dict[str, Sharers]
) -> list[Finding]:
    findings = list(held_by_other_plans(view, [kinds.PV.ref(volume.pv) for volume in volumes]))
    copied = {volume.pv for volume in volumes if volume.does(Does.NEW_FOLDER)}
    followers: dict[str | None, list[Volume]] = {}
    for volume in volumes:
        followers.setdefault(volume.follows, []).append(volume)
    for volume in volumes:
        volume.app = app.name
        if not volume.follows:
            together = [volume, *followers.get(volume.pv, [])]
            findings += sharing_findings(together, sharers[volume.claim or ""], copied, options)
    assessment = assess(view, app, volumes)
    findings += plan_rolling(app, assessment, options)
    if app.pods:
        assessment = assess(view, app, volumes)
    app.pauses = [str(ref) for ref in assessment.holds.pauses]
    app.rights = further_rights(view.snapshot, assessment.workloads, assessment.holds)
    app.recreates = [str(ref) for ref in assessment.recreated]
    app.edits = list(manifest_edits(assessment))
    app.estimate = Estimate(restart_seconds=restart_seconds(assessment.workloads, assessment.rolls))
    findings += check_app(assessment)
    if options.has_twins:  # The destination is asked about the twin.
        return findings
    with_claims = [volume for volume in volumes if not volume.is_inline]
    for destination, some in by_destination(options, with_claims).items():
        if some or not with_claims:
            findings += destination.check_app(view.snapshot, options, some, assessment.workloads)
    return findings


def put_in_order(apps: list[App], options: Options) -> list[App]:
    """The apps that `order` names come first, each after the one before it."""
    by_word = {word: app for app in apps for word in (app.name, *app.claims)}
    named_by_key = [("order", options.order), ("hooks", list(options.hooks))]
    named_by_key += [("rolling", options.rolling)] if isinstance(options.rolling, list) else []
    named_by_key += [("waves", words) for words in options.waves.values()]
    for key, words in named_by_key:
        if unknown := [word for word in words if not named_by(word, by_word)]:
            raise UsageError(
                f"The config's `{key}` names {unknown[0]}, which is no app or claim of this plan.",
                "Run `migrate plan` without that entry to see the apps' names.",
            )
    keys = (key for word in options.order for key in named_by(word, by_word))
    named = {by_word[key].name: by_word[key] for key in keys}
    for app in apps:
        app.after = []
    for before, app in pairwise(named.values()):
        app.after = [before.name]
    rest = sorted((app for app in apps if app.name not in named), key=lambda app: app.name)
    return [*named.values(), *rest]
