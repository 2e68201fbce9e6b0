"""A Git repository of manifests, and a person who does what `manifests --git` prints."""

import json
import re

import yaml

AT_FINALIZE = "with `migrate finalize`"
_CHANGE = re.compile(r"^# (ADD|REPLACE|EDIT|REMOVE) (\S+), (.*)\n((?:#   .*\n)*)", re.MULTILINE)
_FIELD = re.compile(r"^#   ((?:spec|metadata)\.\S+): (.*)$", re.MULTILINE)


def set_field(obj, field, value):
    *parents, last = re.findall(r"\[[^\]]*\]|[^.\[]+", field)
    for part in parents:
        if part.startswith("[name="):
            obj = next(item for item in obj if item.get("metadata", item)["name"] == part[6:-1])
        else:
            obj = obj[part]
    obj[last.strip("[]")] = value


def key_of(obj):
    return "/".join(
        filter(None, (obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]))
    )


def as_written(lab, kind, name, namespace=None):
    live = lab.api.get(kind, name, namespace)
    body = {key: value for key, value in live.items() if key not in ("metadata", "status")}
    body.get("spec", {}).pop("volumeName", None)
    return body | {"metadata": {"name": name} | ({"namespace": namespace} if namespace else {})}


class Repository:
    def __init__(self, lab, **folders):
        self._lab = lab
        self._root = lab.workdir / "repository"
        self.url = f"file://{self._root}"
        self._root.mkdir()
        self._git("init", "--initial-branch", "main")
        for folder, objects in folders.items():
            self.add(folder, *objects)

    def _git(self, *words):
        author = ("-c", "user.name=Lab", "-c", "user.email=lab@example.com")
        self._lab.run(["git", "-C", self._root, *author, *words])

    def _file(self, key):
        (found,) = self._root.glob(f"*/{key.replace('/', '_')}.yaml")
        return found

    def add(self, folder, *objects):
        (self._root / folder).mkdir(exist_ok=True)
        for obj in objects:
            name = f"{key_of(obj).replace('/', '_')}.yaml"
            (self._root / folder / name).write_text(yaml.safe_dump(obj))

    def objects(self, folder):
        return [yaml.safe_load(file.read_text()) for file in sorted(self._root.glob(f"{folder}/*"))]

    def edit(self, key, field, value):
        obj = yaml.safe_load(self._file(key).read_text())
        set_field(obj, field, value)
        self._file(key).write_text(yaml.safe_dump(obj))

    def commit(self):
        self._git("add", "--all")
        self._git("commit", "--message", "Change the manifests")

    def revert(self):
        self._git("revert", "--no-edit", "HEAD")

    def follow(self, new_files_in, *, finalized=False):
        """Commits the changes whose time has come, and returns their headings."""
        followed = []
        for document in self._lab.migrate("manifests", "--git").stdout.split("---\n"):
            for action, key, when, details in _CHANGE.findall(document):
                if (when == AT_FINALIZE) != finalized:
                    continue
                followed.append(f"{action} {key}")
                if action == "ADD":
                    self.add(new_files_in, yaml.safe_load(document))
                elif action == "REPLACE":
                    self._file(key).write_text(document)
                elif action == "REMOVE":
                    self._file(key).unlink()
                for field, value in _FIELD.findall(details):
                    self.edit(key, field, json.loads(value))
        self.commit()
        return followed
