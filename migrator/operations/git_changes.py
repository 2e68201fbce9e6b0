"""`manifests --git`: what a plan means for the manifests that people keep."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

from migrator.model import kinds
from migrator.model.objects import Obj, Ref
from migrator.model.plan import App, Plan
from migrator.operations.manifests import manifests_of
from migrator.provisioners.catalog import DESTINATIONS
from migrator.routes import Does
from migrator.state.store import Store
from migrator.workloads.managers import without_tracking

UNKNOWN_PV = "(the new PV's name, known once the app is staged)"


class GitChange(BaseModel):
    action: Literal["add", "replace", "edit", "remove"]
    object: str
    when: str
    manifest: Obj | None = None
    fields: dict[str, Any] = {}
    """For an edit: each field's new value."""
    note: str | None = None


def git_changes(plan: Plan, store: Store) -> list[GitChange]:
    if store.run().aborted:
        return []
    return [
        *_of_the_install(plan),
        *_of_the_apps(plan, store),
        *_taken_back(plan, store),
        *_removals(plan, store),
    ]


def _of_the_install(plan: Plan) -> Iterator[GitChange]:
    when = "after `migrate apply --until prepared`"
    replaced = {Ref.of(move.manifest) for move in plan.classes if move.source_uid is not None}
    managers = {Ref.of(move.manifest): move.managed_by for move in plan.classes}
    for installed in manifests_of(plan, plan.options):
        ref = Ref.of(installed)
        manifest = without_tracking(installed, managers.get(ref, []))
        if ref in replaced:
            note = "Its provisioner and parameters cannot change, so the old manifest is refused."
            yield GitChange(
                action="replace", object=str(ref), when=when, manifest=manifest, note=note
            )
        elif ref.kind == kinds.STORAGE_CLASS or plan.options.install == "manifests":
            yield GitChange(action="add", object=str(ref), when=when, manifest=manifest)
    for install in plan.provisioners if plan.options.install == "helm" else []:
        release = DESTINATIONS[plan.options.to].helm_release(
            install, plan.options, plan.cluster.version
        )
        note = (
            f"Chart {release.chart} {release.version} of {release.repository}, with these values."
        )
        name = f"Helm release {release.namespace}/{release.name}"
        yield GitChange(action="add", object=name, when=when, fields=release.values, note=note)


def _has_gone_back(app: App, store: Store) -> bool:
    records = [store.app(name) for name in app.part_names]
    return all(r.side == "old" and (r.finalizing or r.state == "rolled-back") for r in records)


def _moving(plan: Plan, store: Store) -> list[App]:
    """The apps that have moved or will, as opposed to those blocked or gone back."""
    return [app for app in plan.apps if not (plan.is_blocked(app) or _has_gone_back(app, store))]


def _taken_back(plan: Plan, store: Store) -> Iterator[GitChange]:
    """Only where Argo CD shows that Git still has the edits of an app that was rolled back."""
    awaited = store.pauses().awaited_in_git
    for app in (app for app in plan.apps if _has_gone_back(app, store)):
        for ref in dict.fromkeys(edit.ref for edit in app.edits if str(edit.ref) in awaited):
            edits = [edit for edit in app.edits if edit.ref == ref]
            yield GitChange(
                action="edit",
                object=str(ref),
                when=f"now that {app.name} is rolled back",
                fields={edit.field: edit.replacement_of for edit in edits if edit.replacement_of},
                note=f"Revert what you committed for {', '.join(edit.field for edit in edits)}.",
            )


def _of_the_apps(plan: Plan, store: Store) -> Iterator[GitChange]:
    for app in _moving(plan, store):
        when = f"after the cutover of {app.name}"
        by_object: dict[Ref, dict[str, Any]] = {}
        for edit in app.edits:
            made = store.volume(edit.replacement_of or "")
            value = (made.pv if made else UNKNOWN_PV) if edit.replacement_of else edit.value
            by_object.setdefault(edit.ref, {})[edit.field] = value
        for ref, fields in by_object.items():
            yield GitChange(action="edit", object=str(ref), when=when, fields=fields)


def _removals(plan: Plan, store: Store) -> Iterator[GitChange]:
    for app in _moving(plan, store):
        for name in app.workloads if app.twin else ():
            note = "From the old side's manifests. Applying them would start it beside its twin."
            yield GitChange(action="remove", object=name, when="with `migrate finalize`", note=note)
        for volume in plan.volumes_of(app, Does.REBIND):
            if volume.provisioner is None and not volume.twin_claim:
                yield GitChange(
                    action="remove",
                    object=str(kinds.PV.ref(volume.pv)),
                    when="with `migrate finalize`",
                    note="Until then a rollback needs it, so let nothing prune it.",
                )
    for old in plan.legacy:
        note = "With its ServiceAccount and roles, unless `migrate finalize` says that it stays."
        yield GitChange(
            action="remove", object=str(old.ref), when="with `migrate finalize`", note=note
        )
