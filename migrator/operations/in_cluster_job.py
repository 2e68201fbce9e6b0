"""`manifests --job`: a Job that runs `apply`, with no more rights than its apps need."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from migrator.model.errors import UsageError
from migrator.model.kinds import STATEFUL_SET
from migrator.model.objects import Obj
from migrator.model.options import Options
from migrator.model.placement import place_workloads
from migrator.model.plan import App, Plan
from migrator.model.units import listed
from migrator.model.well_known import JOB_VARIABLE, STATE_NAMESPACE
from migrator.operations.manifests import rbac_manifests
from migrator.provisioners.destination import pull_secrets
from migrator.provisioners.rendering import render_manifests
from migrator.routes import Does
from migrator.workloads.autoscalers import SCALED_OBJECT
from migrator.workloads.rights import kinds_named, patched_for, plural_of

SSH_SECRET = "nfs-migrator-ssh"
NOTIFY_SECRET = "nfs-migrator-notify"
_WHOLE_CLUSTER = ""
_NEEDS_PVS_OR_JOBS = Does.WRITE_STATIC_PV | Does.REPOINT
_LONGEST_WAVE_IN_A_NAME = 24


def job_manifests(
    plan: Plan,
    options: Options,
    apps: list[App],
    wave: str | None,
    image: str,
    flags: Sequence[str],
    timeout: float,
    webhook: str | None,
) -> list[Obj]:
    """`flags` are for `apply`."""
    if plan.options.has_twins:
        raise UsageError(
            "A Job cannot move apps to their twins: it has rights only where the apps are.",
            "Run `migrate apply` from a machine that reaches both sides, with --not-before.",
        )
    apply = ["apply", "plan.yaml", "--yes", "--rollback-on-failure", *flags]
    apply += ["--skip-blocked"] * any(map(plan.is_blocked, apps))
    manifests = render_manifests(
        "job/apply.yaml.j2",
        name=f"nfs-migrator-{plan.id}" + (f"-{_as_a_name(wave)}" if wave else ""),
        namespace=STATE_NAMESPACE,
        rights=_rights(plan, options, apps),
        image=image,
        pull=["pull", "--id", plan.id, "--out", "plan.yaml"],
        # The kubelet would expand $(NAME).
        apply=[word.replace("$", "$$") for word in apply],
        grace_seconds=round(timeout) + 60,
        pull_secrets=pull_secrets(options),
        job_variable=JOB_VARIABLE,
        ssh_secret=SSH_SECRET if _needs_ssh(plan, options, apps) else None,
        notify_secret=NOTIFY_SECRET,
        webhook=webhook,
    )
    return place_workloads(manifests, options)


def prerequisites(
    plan: Plan, options: Options, apps: list[App], webhook: str | None
) -> Iterator[str]:
    create = f"kubectl create secret generic -n {STATE_NAMESPACE}"
    yield (
        "The Job may install nothing, and takes the plan from the cluster. First run "
        "`migrate apply --until staged`, and again after each `migrate plan --refresh`."
    )
    if _needs_ssh(plan, options, apps):
        yield (
            f"It logs in with what this Secret holds as ~/.ssh: `{create} {SSH_SECRET} "
            "--from-file=id_ed25519=KEY --from-file=known_hosts=FILE`."
        )
    if webhook:
        yield "The output holds the webhook's URL, in a Secret: keep it out of Git."
    else:
        yield f"For a webhook: `{create} {NOTIFY_SECRET} --from-literal=url=URL`."
    if hooked := [app.name for app in apps if app.hooks]:
        yield (
            f"The hooks of {listed(hooked)} will run in its pod: give the image their programs, "
            "and the ServiceAccount their rights."
        )


def _as_a_name(wave: str) -> str:
    name = re.sub("[^a-z0-9]+", "-", wave.lower())[:_LONGEST_WAVE_IN_A_NAME].strip("-")
    return name if name == wave else f"{name}{zlib.crc32(wave.encode()):08x}"


def _needs_ssh(plan: Plan, options: Options, apps: list[App]) -> bool:
    """A new address needs it only if it holds a copy, which a given login suggests."""
    that = Does.LEAVE_FOLDER if options.ssh or options.dest_ssh else Does.NEW_FOLDER
    return options.mover == "ssh" and any(
        not plan.goes_to_a_class(volume) for app in apps for volume in plan.volumes_of(app, that)
    )


def _rights(plan: Plan, options: Options, apps: list[App]) -> dict[str, list[Obj]]:
    """By namespace. It reads what planning reads, and writes only where these apps are."""
    roles = [role for role in rbac_manifests() if "rules" in role]
    planning, _, own = (role["rules"] for role in roles)
    rights: dict[str, list[Obj]] = defaultdict(list)

    def grant(namespace: str, group: str, resources: str, verbs: str) -> None:
        rule = {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}
        rights[namespace] += [] if rule in rights[namespace] else [rule]

    rights[_WHOLE_CLUSTER] += [rule for rule in planning if "roles" not in rule["resources"]]
    grant(_WHOLE_CLUSTER, "", "persistentvolumes", "patch")
    grant(_WHOLE_CLUSTER, "storage.k8s.io", "storageclasses", "create delete")
    rights[STATE_NAMESPACE] += [rule for rule in own if "leases" in rule["resources"]]
    grant(STATE_NAMESPACE, "", "configmaps", "get list create patch delete")
    for app in filter(plan.restarts, apps):
        for namespace in app.namespaces:
            grant(namespace, "", "persistentvolumeclaims", "watch create patch delete")
            grant(namespace, "", "pods", "watch create patch delete")
            grant(namespace, "", "events", "create")
            grant(namespace, "", "resourcequotas", "list")
            grant(namespace, SCALED_OBJECT.group, plural_of(SCALED_OBJECT), "patch")
            if any(map(plan.goes_to_a_class, plan.volumes_of(app))):
                grant(namespace, "batch", "jobs", "create delete")
                grant(namespace, "", "pods/log", "get")
                grant(namespace, "", "pods/exec", "get create")
            for name, verbs in app.rights.items():
                resource, _, group = name.partition(".")
                for verb in verbs:
                    grant(namespace if verb == "patch" else _WHOLE_CLUSTER, group, resource, verb)
            if app.pods:
                grant(namespace, "", "pods/eviction", "create")
        for name, namespace, _ in (name.split("/") for name in (*app.workloads, *app.pauses)):
            for kind in patched_for(name):
                grant(namespace, kind.group, plural_of(kind), "patch")
        for name in app.workloads if app.pods else app.recreates:
            for kind in kinds_named(STATEFUL_SET.name):
                grant(name.split("/")[1], kind.group, plural_of(kind), "create delete")
        if app.pods or app.recreates or any(name.startswith("Pod/") for name in app.workloads):
            grant(STATE_NAMESPACE, "", "secrets", "get create patch delete")
    uses_jobs = options.mover == "job" or any(map(plan.goes_to_a_class, plan.volumes))
    if uses_jobs or any(plan.volumes_of(app, _NEEDS_PVS_OR_JOBS) for app in apps):
        grant(_WHOLE_CLUSTER, "", "persistentvolumes", "create delete")
        grant(options.install_namespace, "batch", "jobs", "create delete")
        grant(options.install_namespace, "", "persistentvolumeclaims", "create patch delete")
        grant(options.install_namespace, "", "pods", "patch delete")
        grant(options.install_namespace, "", "pods/exec", "get create")
        grant(options.install_namespace, "", "pods/log serviceaccounts", "get")
    return rights
