"""Gives the pods that migrate makes the old provisioner's placement."""

from collections.abc import Container

from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref, dig, namespace_of
from migrator.model.options import Options
from migrator.model.placement import limits_system_priorities, toleration_text
from migrator.planning.view import View
from migrator.workloads.pods import pod_spec_of

INHERITED = Code("placement-inherited", "info", "migrate's pods are placed like the provisioner.")
PULL_SECRET = Code("pull-secret-needed", "warning", "A pull secret is in another namespace.")


def inherit_placement(
    view: View, options: Options, provisioners: Container[str | None] = ()
) -> tuple[Options, list[Finding]]:
    """Fills in what is not given, from one of these provisioners or else from a legacy one."""
    instances = view.provisioners.instances
    chosen = [one for one in instances if one.name and one.name in provisioners]
    chosen = chosen or [one for one in instances if one.lineage == "legacy"]
    if not chosen:
        return options, []
    source = chosen[0].obj
    spec, priority = pod_spec_of(source), pod_spec_of(source).get("priorityClassName") or ""
    is_limited = limits_system_priorities(view.snapshot.identity.version, options.install_namespace)
    # Admission adds those with a time limit to every pod.
    tolerations = [one for one in spec.get("tolerations") or [] if "tolerationSeconds" not in one]
    found = {
        "toleration": list(map(toleration_text, tolerations)),
        "node_selector": [f"{k}={v}" for k, v in dig(spec, "nodeSelector", default={}).items()],
        "node_affinity": not options.node_selector and dig(spec, "affinity", "nodeAffinity"),
        "priority_class": not (is_limited and priority.startswith("system-")) and priority,
        "image_pull_secret": [one.get("name") for one in spec.get("imagePullSecrets") or []],
    }
    taken = {k: v for k, v in found.items() if v and getattr(options, k) in (None, [], {})}
    if not taken:
        return options, []
    names = ", ".join(key.replace("_", " ") for key in taken)
    findings = [
        INHERITED.at(
            Ref.of(source),
            f"The pods that migrate makes get its {names}.",
            "To change that, pass --toleration, --node-selector, --priority-class or "
            "--image-pull-secret; '' gives none of the first three.",
        )
    ]
    home, namespace = namespace_of(source), options.install_namespace
    for secret in taken.get("image_pull_secret", []) if home != namespace else []:
        findings.append(
            PULL_SECRET.at(
                f"Secret/{home}/{secret}",
                f"The old provisioner pulls with it, and migrate's pods run in {namespace}.",
                f"If their images need it, copy it to {namespace}, or plan with "
                f"--install-namespace {home}. For a mirror, pass --registry too.",
            )
        )
    return Options.checked(
        options.model_dump(by_alias=False) | taken, str(Ref.of(source))
    ), findings
