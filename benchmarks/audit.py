"""Counts each client's requests about volumes, claims and events, from the audit log."""

import json
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# The controller manager's defaults, which hold for each controller by itself.
CONTROLLER_RATE, CONTROLLER_BURST = 20, 30
_LOGGED = ["persistentvolumes", "persistentvolumes/*", "events"]
_LOGGED += ["persistentvolumeclaims", "persistentvolumeclaims/*"]
_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "verbs": ["watch"]},
        {"level": "Metadata", "resources": [{"group": "", "resources": _LOGGED}]},
    ],
}


def least_seconds_for(requests, rate=CONTROLLER_RATE):
    """What one controller needs for so many, at its rate limit."""
    return max(0, requests - CONTROLLER_BURST) / rate


@dataclass(frozen=True)
class Audit:
    folder: Path

    def api_flags(self):
        policy = self.folder / "policy.json"
        policy.write_text(json.dumps(_POLICY))
        return f"--audit-policy-file={policy} --audit-log-path={self._log} --audit-log-maxsize=9999"

    @contextmanager
    def counting(self):
        """By the last part of the user agent, which for a controller is its name."""
        requests, start = Counter(), self._log.stat().st_size
        yield requests
        with self._log.open() as log:
            log.seek(start)
            events = [json.loads(line) for line in log if line.endswith("\n")]
        requests.update(event.get("userAgent", "").rpartition("/")[2] for event in events)

    @property
    def _log(self):
        return self.folder / "audit.log"
