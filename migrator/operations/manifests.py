"""`manifests`: what `apply` would install."""

from migrator.model.folders import Folder
from migrator.model.objects import Obj, Ref, namespace_manifest
from migrator.model.options import Options
from migrator.model.plan import Install, Plan
from migrator.model.storage import split_mount_options
from migrator.model.well_known import STATE_NAMESPACE
from migrator.provisioners.catalog import DESTINATIONS
from migrator.provisioners.combinations import check_combination
from migrator.provisioners.rendering import render_manifests
from migrator.transfer.job.image import mover_image
from migrator.workloads.pods import pod_spec_of
from migrator.workloads.rights import PATCHED, plural_of

_PLACEHOLDER = Folder("nfs.example.com", "/export", "/export")


def manifests_of(plan: Plan | None, options: Options) -> list[Obj]:
    check_combination(options)
    destination = DESTINATIONS[options.to]
    version = plan.cluster.version if plan else None
    manifests = []
    for install in _installs(plan, options) if options.install != "none" else []:
        manifests.append(namespace_manifest(install.namespace, destination.namespace_labels()))
        manifests += destination.manifests(install, options, version)
    manifests += [move.manifest for move in plan.handovers] if plan else []
    return list({Ref.of(manifest): manifest for manifest in manifests}.values())


def _installs(plan: Plan | None, options: Options) -> list[Install]:
    if plan:
        return plan.provisioners
    path = options.nfs_path or _PLACEHOLDER.path
    export = Folder.at(options.nfs_server or _PLACEHOLDER.server, path, path)
    return [
        DESTINATIONS[options.to].install(export, split_mount_options(options.mount_option), options)
    ]


def uses_placeholder(plan: Plan | None, options: Options) -> bool:
    named = options.nfs_server and options.nfs_path
    return not (plan or named or DESTINATIONS[options.to].has_own_storage)


def images_of(plan: Plan | None, options: Options) -> list[str]:
    specs = map(pod_spec_of, manifests_of(plan, options))
    images = [
        c["image"]
        for spec in specs
        for key in ("initContainers", "containers")
        for c in spec.get(key, [])
    ]
    # Whatever the mover, the test pods of `verify` run its image.
    return list(dict.fromkeys([*images, mover_image(options)]))


def rbac_manifests() -> list[Obj]:
    patched: dict[str, list[str]] = {}
    for kind in PATCHED:
        patched.setdefault(kind.group, []).append(plural_of(kind))
    return render_manifests("rbac/roles.yaml.j2", namespace=STATE_NAMESPACE, patched=patched)
