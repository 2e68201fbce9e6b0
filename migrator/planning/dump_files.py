"""Finds and reads the files of a dump."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from migrator.model.documents import MAX_DUMP_BYTES, parse_dump, read_bytes
from migrator.model.errors import UsageError
from migrator.model.objects import Kind
from migrator.model.units import format_bytes

DUMP_COMMAND = (
    "kubectl get pv,pvc,sc,nodes,ns,pods,deploy,rs,rc,sts,ds,jobs,cronjobs,hpa,pdb -A -o json"
)
MAKE_A_DUMP = f"Make the dump with `{DUMP_COMMAND}`."

_SUFFIXES = (".json", ".yaml", ".yml")
_MEND_THE_DUMP = f"Mend the file, or unpack it if it is compressed or an archive. {MAKE_A_DUMP}"


def add_to_dump(missing: Iterable[Kind]) -> str:
    names = ",".join(str(kind).lower() for kind in missing)
    return f"add `kubectl get {names} -A -o json` with another -f."


def documents_in(names: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
    """Each file's name and documents. A folder stands for the JSON and YAML files under it."""
    size = 0
    for name in (file for given in names for file in _files_of(given)):
        data = read_bytes(name, "dump", MAX_DUMP_BYTES)
        if (size := size + len(data)) > MAX_DUMP_BYTES:
            raise UsageError(
                f"With {name}, the dump is larger than the limit of "
                f"{format_bytes(MAX_DUMP_BYTES)}.",
                "Work on fewer namespaces at a time.",
            )
        documents = parse_dump(data, name, _MEND_THE_DUMP)
        del data
        if not documents:
            raise UsageError(f"The dump {name} is empty.", MAKE_A_DUMP)
        yield name, documents


def _files_of(name: str) -> list[str]:
    if name == "-" or not Path(name).is_dir():
        return [name]
    files = [
        str(path)
        for path in sorted(Path(name).rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(name).parts)
    ]
    if not files:
        raise UsageError(f"The folder {name} has no .json, .yaml or .yml file.", MAKE_A_DUMP)
    return files
