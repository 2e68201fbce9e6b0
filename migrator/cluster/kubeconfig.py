"""Finds and merges kubeconfig files as kubectl does. The client library lets the last file win."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from migrator.cluster.kubeconfig_file import locked, rewrite
from migrator.cluster.yaml_edits import with_values
from migrator.model.documents import to_yaml
from migrator.model.errors import UsageError
from migrator.model.identity import home_folder
from migrator.model.objects import Obj, dig

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILE_FIELDS = {
    "cluster": ("certificate-authority",),
    "context": (),
    "user": ("client-certificate", "client-key", "tokenFile"),
}


class Kubeconfig:
    def __init__(self, given: str | None, context: str | None) -> None:
        self._source = given or os.environ.get("KUBECONFIG") or "~/.kube/config"
        paths = _paths_in(self._source, may_be_one_file=bool(given))
        documents = self._read_all([path.absolute() for path in paths])
        self._files = list(documents)
        if not (documents or given or context):
            documents = _of_this_pod()
        if not documents:
            raise self.unusable("there is no such file")
        self.merged = self._merge(documents)
        choices = [context, *(document.get("current-context") for document in documents.values())]
        self.context = str(next(filter(None, choices), ""))
        if not self.context:
            raise self.unusable("it sets no current-context")
        if all(entry["name"] != self.context for entry in self.merged["contexts"]):
            raise self.unusable(f"it has no context {self.context}")
        chosen = _named(self.merged, "context", self.context)
        self._cluster_name, self.user_name = chosen.get("cluster"), str(chosen.get("user") or "")
        self.cluster = _named(self.merged, "cluster", self._cluster_name)
        if not self.cluster.get("server"):
            raise self.unusable(f"it has no server for the cluster name {self._cluster_name}")
        self.user = _named(self.merged, "user", self.user_name)

    def contexts_at(self, server: str) -> list[str]:
        def server_of(entry: Obj) -> str:
            cluster = _named(self.merged, "cluster", entry["context"].get("cluster"))
            return str(cluster.get("server")).rstrip("/")

        return [entry["name"] for entry in self.merged["contexts"] if server_of(entry) == server]

    def read_user_again(self) -> None:
        """A login may have replaced it. Not from a file that is now about another cluster."""
        with suppress(UsageError):
            merged = self._merge(self._read_all([f for f in self._files if f.is_file()]))
            if (
                _named(merged, "cluster", self._cluster_name).get("server")
                == self.cluster["server"]
            ):
                self.user = _named(merged, "user", self.user_name) or self.user

    @contextmanager
    def editing_auth_provider(self) -> Iterator[Obj]:
        """Its settings, read under kubectl's lock. What the block changes in them is saved, and
        the file is known to be writable before the block runs."""
        documents = self._read_all([f for f in self._files if f.is_file()]).items()
        path = next((p for p, found in documents if _named(found, "user", self.user_name)), None)
        if path is None or not os.access(path, os.W_OK):
            raise self.unusable(f"a new token for the user {self.user_name} could not be saved")
        with locked(path):
            self.read_user_again()
            before = self.user["auth-provider"]["config"]
            yield (config := dict(before))
            if changed := {key: value for key, value in config.items() if value != before.get(key)}:
                self._save_auth_provider(path, before, changed)

    def _save_auth_provider(self, path: Path, before: Obj, changed: dict[str, str]) -> None:
        """Into the file as it is by now, since an editor takes no lock. A new login stays."""
        content = path.read_bytes()
        for index, entry in enumerate(self._parse(path, content).get("users") or []):
            place = ("user", "auth-provider", "config")
            refresh_token = dig(entry, *place, "refresh-token")
            if entry["name"] == self.user_name and refresh_token == before["refresh-token"]:
                rewrite(path, with_values(content, ("users", index, *place), changed))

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
            files = files or [self._listable(None, Path(folder))]
            yield inherited | {"KUBECONFIG": os.pathsep.join(map(str, [choice, *files]))}

    def _listable(self, path: Path | None, private_folder: Path) -> Path:
        """KUBECONFIG cannot name a file whose path holds the list's separator."""
        if path and os.pathsep not in str(path):
            return path
        copy = private_folder / "merged.yaml"
        copy.touch(0o600)
        copy.write_text(to_yaml({"apiVersion": "v1", "kind": "Config"} | self.merged), "utf-8")
        return copy

    def _read_all(self, paths: list[Path]) -> dict[Path, Obj]:
        return {path: document for path in paths if (document := self._read(path)) is not None}

    def _merge(self, documents: dict[Path, Obj]) -> Obj:
        return {f"{part}s": self._entries(part, documents) for part in _FILE_FIELDS}

    def _read(self, path: Path) -> Obj | None:
        try:
            return self._parse(path, path.read_bytes())
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self.unusable(f"{path}: {error.strerror}") from None

    def _parse(self, path: Path, content: bytes) -> Obj:
        try:
            document = yaml.safe_load(content) or {}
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


def _named(document: Obj, part: str, name: object) -> Obj:
    entries = document.get(f"{part}s") or []
    return next((entry.get(part) or {} for entry in entries if entry["name"] == name), {})


def _of_this_pod() -> dict[Path, Obj]:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port and (_SERVICE_ACCOUNT / "token").exists()):
        return {}
    name, address = "in-cluster", f"[{host}]" if ":" in host else host
    parts = {
        "cluster": {"server": f"https://{address}:{port}", "certificate-authority": "ca.crt"},
        "user": {"tokenFile": "token"},
        "context": {"cluster": name, "user": name},
    }
    document = {f"{part}s": [{"name": name, part: entry}] for part, entry in parts.items()}
    return {_SERVICE_ACCOUNT / "config": {"current-context": name, **document}}


def _paths_in(source: str, may_be_one_file: bool) -> list[Path]:
    if os.pathsep not in source or (may_be_one_file and os.access(source, os.F_OK)):
        return [home_folder() / source[2:] if source.startswith("~/") else Path(source)]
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
