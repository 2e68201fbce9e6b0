"""Finds the options that were given, and that nothing in the plan would use."""

from collections.abc import Collection, Iterator

from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder, clean_path, is_within, server_key
from migrator.model.plan import Plan
from migrator.routes import Does

OPTION_UNUSED = Code("option-unused", "error", "An option would have no effect.", waivable=True)


def unused_option_findings(plan: Plan, given: Collection[str]) -> Iterator[Finding]:
    """`given` to this command: a refresh has no way to drop an option of the earlier plan."""
    is_blocked = any(finding.severity == "error" for finding in plan.findings)
    for name, cause in _unused(plan) if (plan.apps or plan.classes) and not is_blocked else ():
        if name in given and getattr(plan.options, name):
            yield OPTION_UNUSED.at(
                f"--{name.replace('_', '-')}",
                f"It would have no effect: {cause}.",
                f"Leave it out, or pass --accept {OPTION_UNUSED.name}.",
            )


def _unused(plan: Plan) -> Iterator[tuple[str, str]]:
    yield from _of_the_destination(plan)
    yield from _of_the_mover(plan)


def _of_the_destination(plan: Plan) -> Iterator[tuple[str, str]]:
    options = plan.options
    if not (
        plan.provisioners or (plan.installs and (options.class_for(None) or options.has_twins))
    ):
        names = ["dest_class", "dest_provisioner", "chart", "ignore_fs_group"]
        names += ["to"] * (options.to != "subdir") + ["install"] * (options.install == "helm")
        yield from ((name, "no class of this plan needs a provisioner") for name in names)
    if not plan.provisioners or options.install == "none":
        cause = "this plan deploys no provisioner"
        yield from ((name, cause) for name in ("backing_class", "backing_size"))
        if options.image.keys() - {"mover"}:
            yield "image", cause
    if not plan.classes and not any(volume.does(Does.REBIND) for volume in plan.volumes):
        yield "mount_option", "this plan makes no PV and no class"
    made = [move.manifest.get("parameters") or {} for move in plan.handovers]
    for key, value in options.class_parameter.items():
        if not any(parameters.get(key) == value for parameters in made):
            yield "class_parameter", f"this plan makes no class that could be given {key}"


def _of_the_mover(plan: Plan) -> Iterator[tuple[str, str]]:
    options = plan.options
    if options.mover == "job" and not plan.tries_login:
        yield from ((n, "--mover job logs in nowhere") for n in ("ssh", "sudo", "path_map"))
        return
    folders = [
        folder for v in plan.volumes for folder in (*v.known_folders, v.new_folder) if folder
    ]
    folders += [install.export for install in plan.installs if install.export]
    servers = {server_key(name) for name in (*(f.server for f in folders), *options.from_server)}
    for server, equals, _ in (login.partition("=") for login in options.ssh):
        if equals and server_key(server) not in servers:
            yield "ssh", f"no folder of this plan is on {server}"
    for rule in options.path_map:
        if not any(_maps(rule, folder) for folder in folders):
            yield "path_map", f"no folder of this plan is under {rule.partition('=')[0]}"


def _maps(rule: str, folder: Folder) -> bool:
    server, _, export = rule.partition("=")[0].partition("/")
    is_there = server.removesuffix(":").lower() in ("", folder.server.lower())
    return is_there and is_within(folder.path, clean_path(export))
