"""What the shell tells the agent about a copy."""

import shlex
from typing import Dict


class Settings:
    def __init__(self, given: Dict[str, str]) -> None:
        self.run = given["run"]
        """This attempt's folder, which holds the shell program that reaches the other side."""
        self.state = given["state"]
        self.target = given["target"]
        """The destination's path; empty when it is on another server."""
        self.watch = bool(given["watch"])
        self.may_freeze = {side: given[side] == "freezes" for side in ("source", "destination")}
        self.whole_seconds = bool(given["coarse"])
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
