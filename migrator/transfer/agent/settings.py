"""What the shell tells the agent about a copy."""

import shlex
from typing import Dict, List

SIDES = ("source", "destination")
MOUNT, DISK = "mount", "disk"
"""How a pod has a side: over NFS, or as a file system of its node. On a server a side is `trusted`,
or `freezes`."""


class Settings:
    def __init__(self, given: Dict[str, str]) -> None:
        self.run = given["run"]
        """This attempt's folder, which holds the shell program that reaches the other side."""
        self.state = given["state"]
        self.target = given["target"]
        """The destination's path; empty when it is on another server."""
        self.watch = bool(given["watch"])
        self.kinds = {side: given[side] for side in SIDES}
        self.is_in_a_pod = given["source"] in (MOUNT, DISK)
        self.may_freeze = {
            # A pod gets no leases, so it cannot tell which files of a disk are being written to.
            "source": given["source"] != "trusted",
            "destination": given["destination"] not in ("trusted", DISK),
        }
        self.looked_out_for = given["looked_out_for"].split()
        """The sides that a lookout on their server can watch."""
        self.parks = bool(given["parks"])
        """It saves what it knows and ends after each order, so that it takes no memory between."""
        self.whole_seconds = bool(given["coarse"])
        self.lacks = given["lacks"].split()
        self.nfs4_acls = given["nfs4_acls"]
        """`kept`, `refused` if they say more than a mode, or nothing."""
        self.keep = given["keep"]
        """For a sync-back: where what it replaces goes, as a path from the destination."""
        self.rsync_options = shlex.split(given["rsync"])
        self.vanished = given["vanished"]
        """Matches rsync's complaints about a path that changed under it."""
        self.harmless = given["harmless"]
        """Matches those that are no fault in any pass."""
        self.may_list_clients = bool(given["clients"])
        self._limit = int(given["bwlimit"]) * 1024
        self.bytes_per_second = self._limit
        """For the pass that is running; 0 is no limit."""
        self.patience = float(given["patience"])

    def limit_bandwidth(self, is_limited: bool) -> None:
        self.bytes_per_second = self._limit if is_limited else 0

    def shell(self, function: str) -> List[str]:
        return ["sh", f"{self.run}/program", function]
