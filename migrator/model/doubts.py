"""What `--accept` waives on the commands that look at data: one kind of damage, or of unknown."""

from migrator.model.findings import Code


def _doubt(name: str, meaning: str) -> Code:
    return Code(name, "error", meaning, waivable=True)


COPY_MISSING = _doubt("copy-missing", "The copy of an old folder is gone or empty.")
COPY_DAMAGED = _doubt("copy-damaged", "A file differs in the copy, though nothing touched it.")
COPY_CHANGED = _doubt("copy-changed", "A copy has changed while no workload was meant to use it.")
DATA_UNCHECKED = _doubt("data-unchecked", "A folder's data could not be looked at or compared.")
VOLUME_UNPLACED = _doubt("volume-unplaced", "A PV may be NFS, and its place cannot be told.")
OBJECTS_UNCHECKED = _doubt("objects-unchecked", "A kind of object that may use NFS was not read.")
CLIENTS_UNCHECKED = _doubt("clients-unchecked", "The server's NFS clients could not be listed.")
CLIENT = _doubt("server-client", "An NFS client has the server, or a folder on it, mounted.")
NAMED = _doubt("server-named", "An object holds the server's name or address.")

UNCHECKED = (DATA_UNCHECKED, VOLUME_UNPLACED, OBJECTS_UNCHECKED, CLIENTS_UNCHECKED)
DOUBTS = (COPY_MISSING, COPY_DAMAGED, COPY_CHANGED, *UNCHECKED, CLIENT, NAMED)
