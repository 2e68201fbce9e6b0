"""What the operator should know about the last pass that a server allows."""

from collections.abc import Iterator, Mapping

from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.transfer.mover import PassForecast
from migrator.transfer.passes import WHY_ALL_IS_READ

SLOW_FINAL_PASS = Code(
    "slow-final-pass", "warning", "The final pass must read all data, during the downtime."
)
CTIME_MAY_FREEZE = Code(
    "ctime-may-freeze", "info", "All data is compared again shortly before each app is stopped."
)

_ALLOW = "Allow for it in the window."
_FIXES = {
    "no-python": "Install Python 3.6 or later (`yum install python3`, `apt install python3`), "
    "and only what changed is read.",
    "job": "With --to class and a root login on that server, only what changed is read.",
    "freezes": "With a root login or --sudo, on ext4 or XFS, it is read before the stop instead.",
}


def forecast_findings(forecasts: Mapping[Folder, PassForecast]) -> Iterator[Finding]:
    """One for each server and cause."""
    samples = {(folder.server, forecast): folder for folder, forecast in forecasts.items()}
    for (server, (kind, why)), folder in samples.items():
        if kind == "read-all":
            yield SLOW_FINAL_PASS.at(
                server,
                f"The last pass compares all content while the app is down "
                f"({WHY_ALL_IS_READ[why]}), as for {folder.path}.",
                _FIXES.get(why, _ALLOW),
            )
        elif why:
            yield CTIME_MAY_FREEZE.at(
                server,
                "A file can change there while its ctime does not: under nfsd's write delegations, "
                "or on tmpfs. So `apply` compares all content again before it stops an app.",
                "To keep that out of the window, start early: `migrate apply --not-before TIME`.",
            )
