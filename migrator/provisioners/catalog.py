"""The destinations that `--to` can name."""

from pkgutil import resolve_name

from migrator.model.destinations import TABLE
from migrator.provisioners.destination import Destination

DESTINATIONS: dict[str, Destination] = {
    name: resolve_name(f"{__package__}.{declared.where}")(name) for name, declared in TABLE.items()
}
