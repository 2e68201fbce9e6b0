"""What a folder held at one moment, and whether it still does."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from migrator.transfer.mover import Recheck
from migrator.transfer.script import Record, paths_in

AGENT_IN_A_POD = "job3"
_AGENTS = ("2", AGENT_IN_A_POD)
_UNREAD = "-"


class Fingerprint(NamedTuple):
    tool: str
    """`2` and `job3` are the agent, `sh2` and `job2` the plain script. Format 1 had `1`, `job1`."""
    stamps: str = ""
    """A digest of metadata, ctime included."""
    newest_ctime: str = ""
    content: str = ""
    """Empty where ctime is trusted, and until a watcher's fingerprint is sealed. Until then it is
    `-` if a file was still open for writing."""
    timeless: str = ""
    """Of the plain script through a mount: the stamps, less the times that may catch up late."""

    @classmethod
    def parse(cls, text: str) -> "Fingerprint":
        return cls(*text.split(":", 4))

    @property
    def mover(self) -> str:
        return "job" if self.tool.startswith("job") else "ssh"

    @property
    def has_content(self) -> bool:
        return self.content not in ("", _UNREAD)

    def request(self, *, quick: bool) -> Mapping[str, str | bool]:
        """The variables with which a script takes one that can be compared with this."""
        content = self.has_content and not quick
        return {"tool": self.tool, "content": content, "since": self.newest_ctime}


def request_for_new(*, quick: bool) -> Mapping[str, str | bool]:
    """The script chooses the best tool that it has."""
    return {"tool": "", "content": not quick, "since": ""}


def judge(earlier: str, read: Callable[[], list[Record]]) -> Recheck:
    """Whether the folder that `read` takes a fingerprint of has changed since the earlier one."""
    records = read()
    said = dict(records)
    then, now = Fingerprint.parse(earlier), Fingerprint.parse(said["fingerprint"])
    is_by_content = then.has_content and now.has_content

    def have_times_only_caught_up() -> bool:
        """As they do when an NFS client returns a delegation."""
        if then.tool in _AGENTS:
            return True  # Its content covers attributes too.
        if not then.timeless or then.timeless != now.timeless:
            return False
        # A write to a file that had just been read looks the same, until it is read again.
        return dict(read())["fingerprint"] == said["fingerprint"]

    if is_by_content:
        is_same = then.content == now.content and (
            then.stamps == now.stamps or have_times_only_caught_up()
        )
    else:
        is_same = then.stamps == now.stamps
    if not is_same:
        return Recheck(changed=True, paths=paths_in(records, "newer"))
    is_sure = is_by_content or ("ctime_holds" in said and not then.content)
    return Recheck(changed=False if is_sure else None, fingerprint=earlier)
