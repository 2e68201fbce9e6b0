"""Options that cannot work together, each refused with the nearest that can."""

import re

from migrator.model.errors import UsageError
from migrator.model.options import Options
from migrator.provisioners.catalog import DESTINATIONS
from migrator.provisioners.destination import Destination
from migrator.routes import Does, route_does

# Its leader lock is an object of this name, with `-` for `/`.
_PROVISIONER_NAME = re.compile(r"[a-z0-9]([a-z0-9./-]*[a-z0-9])?")
_ONLY_FOR = {"backing_class": "ganesha", "backing_size": "ganesha", "ignore_fs_group": "csi"}


def check_combination(options: Options) -> None:
    destination = DESTINATIONS[options.to]
    _check_routes(destination, options)
    _check_twins(options)
    _check_install(destination, options)
    _check_names(destination, options)
    for key, target in _ONLY_FOR.items():
        if getattr(options, key, None) and options.to != target:
            flag = f"--{key.replace('_', '-')}"
            raise UsageError(
                f"{flag} has no meaning with --to {options.to}.",
                f"Leave it out, or add --to {target}.",
            )
    if options.mover == "job" and options.dest_ssh:
        raise UsageError(
            "--dest-ssh is a login, and --mover job logs in nowhere.",
            "Leave --dest-ssh out: --nfs-server is enough for a Job. Or use --mover ssh.",
        )
    destination.check_options(options)


def _check_routes(destination: Destination, options: Options) -> None:
    routes = {options.route, *options.claim_routes.values()}
    kept = sorted(route for route in routes if route_does(route, Does.KEEP_FILES))
    if destination.has_own_storage and kept:
        raise UsageError(
            f"The route {kept[0]} leaves the files where they are, and --to {destination.name} has "
            "storage of its own, and cannot serve them from there.",
            f"Use --route copy --mover job, or --to subdir --route {kept[0]}.",
        )
    if any(route_does(route, Does.CHANGE_OWNER) for route in kept) and not destination.adopts:
        raise UsageError(
            f"--to {destination.name} cannot adopt a legacy PV: a PV's source cannot be changed.",
            "Use --route repoint (no copy, one restart), or --to subdir.",
        )


def _check_twins(options: Options) -> None:
    if not options.has_twins:
        return
    if options.rolling not in (False, "auto"):
        raise UsageError(
            "--rolling cannot move an app to its twin: the two must never run at once.",
            "Leave it out.",
        )
    if options.claim_sizes:
        raise UsageError(
            "claim-sizes cannot apply: a twin's PVC keeps the size of its own manifest.",
            "Change the size in that manifest.",
        )
    is_one_cluster = not (options.dest_context or options.dest_kubeconfig)
    renamed = {old: new for old, new in options.dest_namespace.items() if old != new}
    if is_one_cluster and (both := sorted(set(renamed.values()) & set(options.dest_namespace))):
        raise UsageError(
            f"--dest-namespace has {both[0]} as a source and as a destination.",
            "Make a plan for each in turn.",
        )
    if len(set(options.dest_namespace.values())) < len(options.dest_namespace):
        raise UsageError(
            "--dest-namespace sends two namespaces to one.", "Make a plan for each in turn."
        )


def _check_install(destination: Destination, options: Options) -> None:
    if options.chart and options.install != "helm":
        raise UsageError("--chart is only for Helm.", "Add --install helm, or leave --chart out.")
    name = options.dest_provisioner
    if options.install == "none":
        if not (name or destination.default_provisioner or options.to == "class"):
            raise UsageError(
                "--install none uses a provisioner that is already there, so it needs its name.",
                "Add --dest-provisioner NAME; `kubectl get storageclass` shows the names in use.",
            )
    elif name and not _PROVISIONER_NAME.fullmatch(name):
        raise UsageError(
            f"A provisioner cannot run under the name {name!r}.",
            "Give --dest-provisioner a name such as example.com/nfs, in lower case.",
        )


def _check_names(destination: Destination, options: Options) -> None:
    images = (*destination.images, "mover")
    if unknown := [name for name in options.image if name not in images]:
        raise UsageError(
            f"--to {destination.name} has no image called {unknown[0]!r}.",
            f"--image takes {', '.join(images)}.",
        )
    if (known := destination.known_parameters) is not None:
        allowed = {key.lower() for key in known}
        if unknown := [key for key in options.class_parameter if key.lower() not in allowed]:
            raise UsageError(
                f"--class-parameter cannot set {unknown[0]!r} with --to {destination.name}.",
                f"It takes {', '.join(known)}.",
            )
