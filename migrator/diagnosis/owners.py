"""Pairs the folders that nothing mounts with the claims of their names, as after a rebuild."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from migrator.diagnosis.leftovers import ARCHIVE_PREFIX
from migrator.model import kinds
from migrator.model.folders import Folder
from migrator.model.objects import key_of
from migrator.model.units import listed
from migrator.model.well_known import is_scratch
from migrator.planning.view import View

_OF_A_CLAIM = re.compile(r"(.+)-pvc-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Owners:
    """A provisioner calls a folder NAMESPACE-CLAIM-PV, and either name may hold a dash."""

    def __init__(self, view: View, strays: Sequence[Folder]) -> None:
        self._by_name: dict[str, list[str]] = {}
        for claim in (claim for claim in view.snapshot.all(kinds.PVC) if not is_scratch(claim)):
            self._by_name.setdefault(key_of(claim).replace("/", "-"), []).append(key_of(claim))
        self._folders: dict[str, list[Folder]] = {}
        for folder in strays:
            for key in self._claims_for(folder):
                self._folders.setdefault(key, []).append(folder)

    def _claims_for(self, folder: Folder) -> list[str]:
        name = posixpath.basename(folder.path)
        names = dict.fromkeys((name, name.removeprefix(ARCHIVE_PREFIX)))
        matches = filter(None, map(_OF_A_CLAIM.fullmatch, names))
        return sorted(key for match in matches for key in self._by_name.get(match[1], []))

    def of(self, folder: Folder) -> tuple[str, str] | None:
        """A message and a fix."""
        if not (claims := self._claims_for(folder)):
            return None
        command = f"migrate restore {shlex.quote(str(folder))} --as"
        if claims[1:]:
            message = f"Its name is ambiguous: it fits the PVCs {listed(claims)}."
            return message, f"Look into it. Then, for the right one, run `{command} NS/CLAIM`."
        message, fix = f"It has the name of the PVC {claims[0]}, which is not bound to it.", ""
        if others := [str(one) for one in self._folders[claims[0]] if one != folder]:
            message += f" That is ambiguous: so has {listed(others)}."
            fix = "Look which is the newest. "
        return message, f"{fix}If that PVC is blank, `{command} {claims[0]}` puts this under it."
