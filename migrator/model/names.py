"""The names by which plans, records and the config know volumes and apps. Parsed only here."""

from functools import cache
from typing import NamedTuple

from migrator.model.kinds import PVC
from migrator.model.objects import Kind, Ref

_INLINE_VOLUME = Kind("", "InlineVolume")


class ClaimName(NamedTuple):
    """`NS/CLAIM`: a volume that pods reach through a PVC."""

    namespace: str
    claim: str

    @property
    def ref(self) -> Ref:
        return PVC.ref(self.claim, self.namespace)


class InlineName(NamedTuple):
    """`NS/WORKLOAD:VOLUME`: a folder that a pod template mounts by itself."""

    namespace: str
    workload: str
    volume: str

    @property
    def ref(self) -> Ref:
        """For messages. No such object exists."""
        return _INLINE_VOLUME.ref(f"{self.workload}:{self.volume}", self.namespace)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.workload}:{self.volume}"


@cache
def parse_volume_name(text: str) -> ClaimName | InlineName:
    namespace, _, name = text.partition("/")
    workload, colon, volume = name.partition(":")
    return InlineName(namespace, workload, volume) if colon else ClaimName(namespace, name)


class AppName(NamedTuple):
    """`APP`, or `APP/POD` for one pod of an app that moves a pod at a time. `APP@old` and
    `APP@new` are an app and its twin."""

    whole: str
    pod: str = ""

    @classmethod
    def parse(cls, text: str) -> "AppName":
        whole, _, pod = text.partition("/")
        return cls(whole.partition("@")[0], pod)

    @staticmethod
    def on(side: str, app: str) -> str:
        return f"{app}@{side}"

    def __str__(self) -> str:
        return f"{self.whole}/{self.pod}" if self.pod else self.whole
