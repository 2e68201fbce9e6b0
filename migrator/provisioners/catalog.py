"""The destinations that `--to` can name."""

from migrator.provisioners.any_class import AnyClass
from migrator.provisioners.csi import Csi
from migrator.provisioners.destination import Destination
from migrator.provisioners.ganesha import Ganesha
from migrator.provisioners.subdir import Subdir

DESTINATIONS: dict[str, Destination] = {
    destination.name: destination for destination in (Subdir(), Csi(), Ganesha(), AnyClass())
}
