"""The options that shape a plan. Each is also a MIGRATE_* variable and a key of the config."""

from collections.abc import Sequence
from typing import Any

import click
import cloup

from migrator import routes
from migrator.cli.common import Decorator, stacked
from migrator.model import destinations


class _Whole(click.types.StringParamType):
    """A variable holds one value, which may contain spaces."""

    envvar_list_splitter = "\n"


def _option(*names: str, **settings: Any) -> Decorator:
    long_name = names[-1].removeprefix("--").partition("/")[0]
    variable = f"MIGRATE_{long_name.upper().replace('-', '_')}"
    return click.option(*names, envvar=variable, **settings)


def _many(*names: str, metavar: str, help: str, **settings: Any) -> Decorator:
    return _option(*names, multiple=True, metavar=metavar, help=help, **settings)


def _choice(name: str, choices: Sequence[str], help: str) -> Decorator:
    return _option(name, type=click.Choice(choices), help=help)


select_options: Decorator = cloup.option_group(
    "What to move",
    _many("-n", "--namespace", metavar="NAME", help="Only claims in this namespace."),
    _many(
        "-l", "--selector", metavar="SELECTOR", help="Only claims with these labels.", type=_Whole()
    ),
    _many("--source-class", metavar="NAME", help="Only volumes of this class."),
    _many("--source-provisioner", metavar="NAME", help="Only volumes from this provisioner."),
    _many("--claim", metavar="NS/NAME", help="Only this claim, whatever its storage."),
    _many(
        "--from-server",
        metavar="HOST",
        help="All that is on this server, whatever made it, inline volumes too.",
    ),
)

destination_options: Decorator = cloup.option_group(
    "Where to",
    _choice(
        "--to",
        destinations.NAMES,
        "The new provisioner, or an existing class. Default: subdir.",
    ),
    _option("--nfs-server", metavar="HOST", help="The new server. Default: the legacy one."),
    _option("--nfs-path", metavar="PATH", help="The new export. Default: the legacy one."),
    _option(
        "--dest-class", metavar="NAME", help="Rename the class; with --to class, the one to use."
    ),
    _many("--mount-option", metavar="OPTION", help="For the new PVs. Default: those of the old."),
    _many("--class-parameter", metavar="K=V", help="Set a parameter of the new class."),
    _option(
        "--ignore-fs-group", is_flag=True, default=None, help="For csi: ignore fsGroup, as before."
    ),
    _option("--backing-class", metavar="NAME", help="For ganesha: the durable class for its data."),
    _option("--backing-size", metavar="SIZE", help="For ganesha: the size of that volume."),
    _choice("--install", ("manifests", "helm", "none"), "How it is installed. Default: manifests."),
    _option("--install-namespace", metavar="NAME", help="Where. Default: nfs-provisioner."),
    _option(
        "--dest-provisioner", metavar="NAME", help="Its name; with --install none, the one to use."
    ),
    _option("--chart", metavar="PATH", help="For --install helm: a local copy of the chart."),
)

twin_options: Decorator = cloup.option_group(
    "To another cluster or namespace",
    _option("--dest-context", metavar="NAME", help="Move the apps to their twins in that cluster."),
    _option("--dest-kubeconfig", metavar="FILE", help="Its kubeconfig, if that is another file."),
    _many("--dest-namespace", metavar="OLD=NEW", help="The twins are in that namespace."),
)

route_options: Decorator = cloup.option_group(
    "How",
    _choice("--route", routes.FLAG_CHOICES, "How volumes move. Default: copy."),
    _option(
        "--rolling/--no-rolling",
        default=None,
        help="Move all StatefulSets one pod at a time, or none. Default: where that keeps a "
        "PodDisruptionBudget. In the config, also a list of apps, or auto for the default.",
    ),
    _many("--accept", metavar="CODE", help="Waive one kind of blocking finding."),
)

_file_options: Decorator = cloup.option_group(
    "Reaching the files",
    _choice("--mover", ("ssh", "job"), "Run rsync over SSH, or in Jobs. Default: ssh."),
    _many(
        "--ssh",
        metavar="[SERVER=][USER@]HOST[:PORT]",
        help="Default: the PV's server, through ~/.ssh/config.",
    ),
    _option("--dest-ssh", metavar="[USER@]HOST[:PORT]", help="The login for --nfs-server."),
    _option("--sudo/--no-sudo", default=None, help="Run commands on the server through sudo."),
    _many(
        "--path-map",
        metavar="[SERVER:]EXPORT=DISK",
        help="Where an export lies on the server's disk.",
        type=_Whole(),
    ),
    _option("--bwlimit", metavar="RATE", help="For all copies together, as for rsync: 50M."),
)
_pod_options: Decorator = cloup.option_group(
    "The pods that migrate makes",
    _many("--image", metavar="NAME=REF", help="Replace an image: provisioner, mover, ..."),
    _option("--registry", metavar="HOST[/PATH]", help="Pull all images from this mirror."),
    _many("--image-pull-secret", metavar="NAME", help="A pull secret in the install namespace."),
    _many(
        "--toleration",
        metavar="KEY[=VALUE][:EFFECT]",
        help="For migrate's pods; * is any key. Default: the old provisioner's.",
    ),
    _many(
        "--node-selector", metavar="KEY=VALUE", help="For migrate's pods, with the same default."
    ),
    _option("--priority-class", metavar="NAME", help="For migrate's pods, with the same default."),
)
mover_options = stacked(_file_options, _pod_options)

config_option: Decorator = _option(
    "--config",
    metavar="FILE",
    type=click.Path(readable=False),
    help="YAML with these options as keys. Flag beats MIGRATE_* beats file.",
)
