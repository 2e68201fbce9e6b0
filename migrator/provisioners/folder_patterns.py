"""Whether a class's folder pattern gives each claim a folder of its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from migrator.model.errors import UsageError
from migrator.model.findings import Code, Finding

MAY_COLLIDE = Code("pattern-may-collide", "warning", "Two claims could be given one folder.")


@dataclass(frozen=True)
class PatternSyntax:
    """One provisioner's parameter, and its tokens."""

    parameter: str
    namespace: str
    claim: str
    volume: str | None = None
    free_text: tuple[str, ...] = ()
    """How the tokens begin whose value a claim's author chooses."""
    forbidden: str = ""
    """Characters at which the provisioner would cut the path short."""

    def is_usable(self, pattern: str) -> bool:
        if ".." in pattern.split("/") or set(self.forbidden) & set(pattern):
            return False
        return self.names_one_claim(pattern) or self._has_free_text(pattern)

    def names_one_claim(self, pattern: str) -> bool:
        names_the_claim = self.namespace in pattern and self.claim in pattern
        return names_the_claim or self._names_the_volume(pattern)

    def folder_for(self, pattern: str, namespace: str, claim: str, volume: str) -> str:
        """Other tokens stay as they are."""
        folder = pattern.replace(self.namespace, namespace).replace(self.claim, claim)
        return folder.replace(self.volume, volume) if self.volume else folder

    def require_usable(self, pattern: str) -> None:
        if not self.is_usable(pattern):
            banned = " or ".join(f"`{text}`" for text in (*self.forbidden, ".."))
            raise UsageError(
                f"{self.parameter} {pattern!r} does not give each claim a folder of its own in the "
                "export, so deleting one claim could erase the files of others.",
                f"Put {self.unique} in it, and no {banned}.",
            )

    def doubts(self, pattern: str) -> list[Finding]:
        """About a usable pattern that is safe only with the right claims."""
        if self._has_free_text(pattern):
            cause = "claims whose labels or annotations are equal or missing can share a folder"
        elif self._names_the_volume(pattern) or self._keeps_names_apart(pattern):
            return []
        else:
            cause = "names can run together, as those of the claims a-b/c and a/b-c"
        message = f"With {pattern!r}, {cause}. Deleting one then takes the files of both."
        return [MAY_COLLIDE.at(self.parameter, message, f"To rule that out, use {self.unique}.")]

    @property
    def unique(self) -> str:
        return self.volume or f"{self.namespace}_{self.claim}"

    def _names_the_volume(self, pattern: str) -> bool:
        return self.volume is not None and self.volume in pattern

    def _has_free_text(self, pattern: str) -> bool:
        return any(start in pattern for start in self.free_text)

    def _keeps_names_apart(self, pattern: str) -> bool:
        """By a character that no namespace's name can hold."""
        tokens = "|".join(map(re.escape, (self.namespace, self.claim)))
        # Unknown tokens may come to nothing.
        gaps = (
            re.sub(r"\$\{[^}]*\}|\{\{.*?\}\}", "", gap) for gap in re.split(tokens, pattern)[1:-1]
        )
        return any(re.search(r"[^a-z0-9-]", gap) for gap in gaps)


PATH_PATTERN = PatternSyntax(
    "pathPattern",
    namespace="${.PVC.namespace}",
    claim="${.PVC.name}",
    free_text=("${.PVC.labels.", "${.PVC.annotations."),
)
"""Of nfs-subdir-external-provisioner."""

SUB_DIR = PatternSyntax(
    "subDir",
    namespace="${pvc.metadata.namespace}",
    claim="${pvc.metadata.name}",
    volume="${pv.metadata.name}",
    forbidden="#",
)
"""Of csi-driver-nfs, and of csi-driver-smb."""

_LOCAL_PATH = PatternSyntax("pathPattern", "{{.PVC.Namespace}}", "{{.PVC.Name}}", "{{.PVName}}")
_JUICEFS = PatternSyntax("pathPattern", "${.pvc.namespace}", "${.pvc.name}")
_EFS = PatternSyntax("subPathPattern", "${.PVC.namespace}", "${.PVC.name}", "${.PV.name}")


def patterns_in(parameters: dict[str, str]) -> Iterator[tuple[PatternSyntax, str]]:
    """Those of a class of any provisioner, each with the syntax that it seems to be in."""
    syntaxes = [PATH_PATTERN, SUB_DIR, _LOCAL_PATH, _JUICEFS]
    # Otherwise the EFS driver appends a unique name.
    if parameters.get("ensureUniqueDirectory", "").lower() == "false":
        syntaxes.append(_EFS)
    for key, given in parameters.items():
        pattern = re.sub(r"(?<=\{\{)\s+|\s+(?=\}\})", "", given)
        if known := [syntax for syntax in syntaxes if syntax.parameter.lower() == key.lower()]:
            fitting = (s for s in known if s.names_one_claim(pattern) or s.claim in pattern)
            yield next(fitting, known[0]), pattern
