"""Finds and merges kubeconfig files as kubectl does. The client library lets the last file win."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from migrator.model.documents import to_yaml
from migrator.model.errors import UsageError
from migrator.model.objects import Obj

_FILE_FIELDS = {
    "cluster": ("certificate-authority",),
    "context": (),
    "user": ("client-certificate", "client-key", "tokenFile"),
}


class Kubeconfig:
    def __init__(self, given: str | None, context: str | None) -> None:
        self._source = given or os.environ.get("KUBECONFIG") or "~/.kube/config"
        documents = {
            path.absolute(): document
            for path in _paths_in(self._source, may_be_one_file=bool(given))
            if (document := self._read(path)) is not None
        }
        if not documents:
            raise self.unusable("there is no such file")
        self._files = list(documents)
        self.merged: Obj = {f"{part}s": self._entries(part, documents) for part in _FILE_FIELDS}
        choices = [context, *(document.get("current-context") for document in documents.values())]
        self.context = str(next(filter(None, choices), ""))
        if not self.context:
            raise self.unusable("it sets no current-context")
        if all(entry["name"] != self.context for entry in self.merged["contexts"]):
            raise self.unusable(f"it has no context {self.context}")

    def unusable(self, cause: object) -> UsageError:
        return UsageError(
            f"Cannot use the kubeconfig {self._source}: {cause}",
            "Name one with --kubeconfig and --context. With no cluster at hand, "
            "`migrate plan -f DUMP` works from kubectl's output.",
        )

    @contextmanager
    def environment(self) -> Iterator[dict[str, str]]:
        """One in which a plain `kubectl` or `helm` reaches this context, from any folder."""
        # Helm puts HELM_KUBECONTEXT, HELM_KUBEAPISERVER and the like before the kubeconfig.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HELM_KUBE")}
        with tempfile.TemporaryDirectory(prefix="nfs-migrator-") as folder:
            choice = Path(folder, "context.yaml")
            choice.touch(0o600)
            document = {"apiVersion": "v1", "kind": "Config", "current-context": self.context}
            choice.write_text(to_yaml(document), "utf-8")
            files = [self._listable(path, Path(folder)) for path in self._files]
            yield inherited | {"KUBECONFIG": os.pathsep.join(map(str, [choice, *files]))}

    def _listable(self, path: Path, private_folder: Path) -> Path:
        """KUBECONFIG cannot name a file whose path holds the list's separator."""
        if os.pathsep not in str(path):
            return path
        copy = private_folder / "merged.yaml"
        copy.touch(0o600)
        copy.write_text(to_yaml({"apiVersion": "v1", "kind": "Config"} | self.merged), "utf-8")
        return copy

    def _read(self, path: Path) -> Obj | None:
        try:
            document = yaml.safe_load(path.read_bytes()) or {}
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self.unusable(f"{path}: {error.strerror}") from None
        except (yaml.YAMLError, ValueError):
            # A parser's message quotes the line, and the line may hold a token.
            raise self.unusable(f"{path} is not valid YAML") from None
        if not isinstance(document, dict):
            raise self.unusable(f"{path} is not a kubeconfig")
        return document

    def _entries(self, part: str, documents: dict[Path, Obj]) -> list[Obj]:
        """The first file to define a name gives all of that entry."""
        merged: dict[str, Obj] = {}
        for path, document in documents.items():
            try:
                entries = document.get(f"{part}s") or []
                named = {e["name"]: _anchored(part, e.get(part) or {}, path) for e in entries}
            except (AttributeError, KeyError, TypeError):
                raise self.unusable(f"the {part}s in {path} are malformed") from None
            if len(named) < len(entries):
                raise self.unusable(f"two {part}s in {path} have the same name")
            merged = named | merged
        return [{"name": name, part: settings} for name, settings in merged.items()]


def _paths_in(source: str, may_be_one_file: bool) -> list[Path]:
    if os.pathsep not in source or (may_be_one_file and os.access(source, os.F_OK)):
        return [Path.home() / source[2:] if source.startswith("~/") else Path(source)]
    # kubectl leaves ~ to the shell. In a list, expanding it could choose another cluster.
    return [Path(name) for name in source.split(os.pathsep) if name]


def _anchored(part: str, settings: dict[str, Any], file: Path) -> Obj:
    """A relative path starts at the file that holds it."""
    paths = {k: str(file.parent / settings[k]) for k in _FILE_FIELDS[part] if settings.get(k)}
    plugin = settings.get("exec") or {}
    if os.sep in plugin.get("command", ""):
        return (
            settings | paths | {"exec": plugin | {"command": str(file.parent / plugin["command"])}}
        )
    return settings | paths
