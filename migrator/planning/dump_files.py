"""Finds and parses the files of a dump, and says what a file is if it is none."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from migrator.model.documents import (
    MAX_DUMP_BYTES,
    NotYamlError,
    parse_documents,
    parse_json_values,
    read_bytes,
)
from migrator.model.errors import UsageError
from migrator.model.objects import Kind
from migrator.model.units import format_bytes

DUMP_COMMAND = (
    "kubectl get pv,pvc,sc,nodes,ns,pods,deploy,rs,rc,sts,ds,jobs,cronjobs,hpa,pdb -A -o json"
)
MAKE_A_DUMP = f"Make the dump with `{DUMP_COMMAND}`."

_SUFFIXES = (".json", ".yaml", ".yml")
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9")
_OTHER_OUTPUT = {
    r"^==== START logs for container": "the logs in `kubectl cluster-info dump`, which has no PVs",
    r"^Name: {2,}\S+\r?\n(Namespace|Labels|IsDefaultClass|Roles):": "`kubectl describe` output",
    r"^(NAMESPACE +)?NAME {2,}[A-Z]": "a table, as `kubectl get` prints it without -o",
}
# At the left edge, YAML and JSON have only keys, items, brackets and comments.
_STRAY_LINE = re.compile(r"""^(?![\s#%{}\[\]"'-]|\.\.\.|[\w./<-]+:(\s|$))\S.*""", re.MULTILINE)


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
        documents = _parse(data, name)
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


def _parse(data: bytes, name: str) -> list[Any]:
    """kubectl writes JSON or YAML, and the JSON parser is ten times as fast."""
    if data.startswith(_ARCHIVES) or data[257:262] == b"ustar":
        raise UsageError(
            f"The dump {name} is compressed, or an archive.",
            "Unpack it (`gunzip`, `tar -xf`, `unzip`), and give -f the file or the folder.",
        )
    try:
        return parse_json_values(_text_of(data, "strict"), name)
    except json.JSONDecodeError as error:
        is_cut = error.msg.startswith("Unterminated") or len(error.doc[error.pos :].strip()) < 6
        cut_at = error.doc.rstrip().count("\n") + 1 if is_cut and error.pos else None
    except ValueError:
        cut_at = None
    try:
        documents = parse_documents(data, name, drop="managedFields")
    except NotYamlError:
        _refuse(name, _what_it_is(data) or (cut_at and f"it is cut short, at line {cut_at}"))
        if _is_an_unfinished_list(data):
            _refuse(name, _lacks_its_end(data))
        raise
    if any(not (isinstance(one, dict) and "kind" in one) for one in documents):
        _refuse(name, _what_it_is(data) or (_is_an_unfinished_list(data) and _lacks_its_end(data)))
    return documents


def _refuse(name: str, cause: object) -> None:
    if cause:
        raise UsageError(f"Cannot read {name}: {cause}.", MAKE_A_DUMP) from None


def _is_an_unfinished_list(data: bytes) -> bool:
    """kubectl writes a List's kind after its items."""
    return b"\nitems:" in data and not re.search(rb"^kind: \w*List", data, re.MULTILINE)


def _lacks_its_end(data: bytes) -> str:
    lines = data.rstrip().count(b"\n") + 1
    return f"it is cut short: `kind: List` is missing after line {lines}"


def _text_of(data: bytes, errors: str) -> str:
    return data.decode(json.detect_encoding(data), errors)


def _what_it_is(data: bytes) -> str | None:
    text = _text_of(data, "replace")

    def line_of(match: re.Match[str]) -> int:
        return text.count("\n", 0, match.start()) + 1

    for pattern, what in _OTHER_OUTPUT.items():
        if match := re.search(pattern, text, re.MULTILINE):
            return f"line {line_of(match)} begins {what}"
    stray = _STRAY_LINE.search(text)
    if not stray or not stray[0].strip().isprintable() or "\ufffd" in stray[0]:
        return None
    return f"line {line_of(stray)} is neither YAML nor JSON: {stray[0].strip()[:60]!r}"
