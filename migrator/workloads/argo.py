"""What an Argo CD Application says of itself."""

from migrator.model.objects import Kind, Obj, Ref, dig

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTANCE_LABEL = "argocd.argoproj.io/instance"
REFRESH = "argocd.argoproj.io/refresh"
"""Asks for a comparison with the newest commit. The controller removes it with the result."""


def syncs_by_itself(application: Obj | None) -> bool:
    automated = dig(application, "spec", "syncPolicy", "automated")
    return automated is not None and automated.get("enabled") is not False


def is_syncing(application: Obj | None) -> bool:
    return bool(dig(application, "operation"))


def is_retrying(application: Obj | None) -> bool:
    retries = dig(application, "status", "operationState", "retryCount")
    return is_syncing(application) and bool(retries)


def resources_of(application: Obj | None) -> dict[Ref, str]:
    """What it manages, each with `Synced` or another word."""
    return {
        Kind(entry.get("group", ""), entry.get("kind", "")).ref(
            entry.get("name", ""), entry.get("namespace", "")
        ): entry.get("status", "Unknown")
        for entry in dig(application, "status", "resources", default=[])
    }


def deploys_here(application: Obj | None) -> bool:
    where = dig(application, "spec", "destination", default={})
    return bool(
        where.get("server") == "https://kubernetes.default.svc" or where.get("name") == "in-cluster"
    )
