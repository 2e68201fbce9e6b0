"""Where a volume's files are: in a folder on an NFS server, or at the root of a PV."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from migrator.model.errors import BlockedError
from migrator.model.folders import Folder

STORED_IN_PLACE_OF_A_SERVER = "(pv)"
"""How plans and records spell a `PvRoot`. It is read back only here."""


@dataclass(frozen=True)
class PvRoot:
    """All of a PV that only a pod can mount, through a claim in `namespace`."""

    namespace: str
    pv: str

    @property
    def server(self) -> None:
        return None

    @property
    def root(self) -> "PvRoot":
        """What has to be mounted to reach it, as a folder's export has."""
        return self

    @property
    def relative(self) -> str:
        return "."

    def __str__(self) -> str:
        return f"PersistentVolume/{self.pv}"


Location = Folder | PvRoot
AnyLocation = TypeVar("AnyLocation", bound=Location)
"""For code that gives back the kind of location that it was given."""
AnyLocation_co = TypeVar("AnyLocation_co", bound=Location, covariant=True)


def require_folder(location: Location) -> Folder:
    """For work on a server's own disk."""
    if isinstance(location, PvRoot):
        raise BlockedError(f"Only a pod can reach {location}.", "Use --mover job.")
    return location


def from_stored(folder: Folder) -> Location:
    if folder.server != STORED_IN_PLACE_OF_A_SERVER:
        return folder
    namespace, _, pv = folder.path[1:].partition("/")
    return PvRoot(namespace, pv)


def as_stored(location: Any) -> Any:
    """Leaves anything but a `PvRoot` as it is."""
    if not isinstance(location, PvRoot):
        return location
    path = f"/{location.namespace}/{location.pv}"
    return Folder(STORED_IN_PLACE_OF_A_SERVER, path, path)


def _schema(_source: Any, handler: Any) -> core_schema.CoreSchema:
    folder = handler.generate_schema(Folder)
    return core_schema.no_info_after_validator_function(
        from_stored,
        core_schema.no_info_before_validator_function(as_stored, folder),
        serialization=core_schema.plain_serializer_function_ser_schema(
            as_stored, return_schema=folder
        ),
    )


StoredLocation = Annotated[Location, GetPydanticSchema(_schema)]
"""For a field of a record: either kind is stored as a server, a path and an export."""
