"""The destinations that `--to` can name."""

from collections.abc import Iterable
from pkgutil import resolve_name

from migrator.model.destinations import ANY_CLASS, TABLE
from migrator.model.options import Options
from migrator.model.plan import Volume
from migrator.provisioners.destination import Destination

DESTINATIONS: dict[str, Destination] = {
    name: resolve_name(f"{__package__}.{declared.where}")(name) for name, declared in TABLE.items()
}


def destination_for(options: Options, claim: str | None) -> Destination:
    return DESTINATIONS[ANY_CLASS if options.class_for(claim) else options.to]


def by_destination(options: Options, volumes: Iterable[Volume]) -> dict[Destination, list[Volume]]:
    """That of --to is there even with no volume."""
    groups: dict[Destination, list[Volume]] = {DESTINATIONS[options.to]: []}
    for volume in volumes:
        groups.setdefault(destination_for(options, volume.claim), []).append(volume)
    return groups
