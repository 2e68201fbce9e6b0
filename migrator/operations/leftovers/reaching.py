"""Reaches the folders that `prune`, `restore` and `doctor --server` look at."""

from collections.abc import Iterable

from migrator.cluster.client import Cluster
from migrator.diagnosis.observed import Observed
from migrator.model.errors import UsageError
from migrator.model.folders import Folder, is_within, server_key
from migrator.model.options import Options
from migrator.model.storage import folder_of, mount_options_of
from migrator.model.waiting import Waiter
from migrator.operations.planless_mover import open_planless_mover
from migrator.planning.view import View
from migrator.transfer.mover import Mover


def mover_for(
    observed: Observed, options: Options, cluster: Cluster | None, waiter: Waiter
) -> Mover:
    view = observed.view
    # A bare --ssh names the server that is looked at, not the one that has the copies.
    given = {login.partition("=")[0].lower() for login in options.ssh}
    others = [f"{s}={login}" for s, login in observed.runs.logins.items() if s.lower() not in given]
    options = options.model_copy(update={"ssh": [*options.ssh, *others]})
    provisioners = {instance.name for instance in view.provisioners.instances}
    mount_options = mount_options_by_server(view)
    return open_planless_mover(view, options, cluster, waiter, mount_options, provisioners)


def mount_options_by_server(view: View) -> dict[str, list[str]]:
    located = ((folder_of(pv["spec"]), mount_options_of(pv)) for pv in view.user_pvs)
    return {folder.server: options for folder, options in located if folder and options}


def folder_named(text: str, exports: Iterable[Folder]) -> tuple[Folder, bool]:
    """Returns the folder that `text` names, and whether it lies on one of the exports."""
    server, colon, path = text.partition(":/")
    if not (server and colon) or ".." in path.split("/"):
        raise UsageError(
            f"{text!r} is not a folder's name.",
            "Write it as SERVER:/PATH, with no `..`, as `migrate prune` lists it.",
        )
    folder = Folder.at(server, path)
    holding = [
        e
        for e in exports
        if server_key(e.server) == server_key(server) and is_within(folder.path, e.path)
    ]
    if export := max(holding, key=lambda export: len(export.path), default=None):
        return Folder(export.server, folder.path, export.path), True
    return folder, False
