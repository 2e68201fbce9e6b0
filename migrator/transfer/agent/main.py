"""The agent's roles. It starts in the volume's folder, with ROLE NAME=VALUE... as its arguments."""

import errno
import gc
import os
import signal
import subprocess
import sys
from typing import Dict, List, cast

from . import fingerprints, lookout, peer
from .copier import ReportedError
from .hearsay import Hearsay
from .passes import Passes
from .reporting import AgentError, say
from .settings import DISK, SIDES, Settings
from .side import Side

_FAILED = 70
_LOOKS = ("check", "seal")


def main() -> None:
    gc.disable()  # Listings hold no cycles, and looking for them would stall a pass.
    signal.signal(signal.SIGIO, signal.SIG_IGN)  # Sent when someone waits for a lease of ours.
    role, *pairs = sys.argv[1:]
    roles = {
        "copy": _copy,
        "peer": _serve_peer,
        "lookout": lambda _given: lookout.serve(),
        "fingerprint": _fingerprint,
        "probe": _probe,
    }
    try:
        roles[role]({name: value for name, _, value in (pair.partition("=") for pair in pairs)})
    except ReportedError:
        os._exit(_FAILED)
    except peer.PeerLostError:
        say("unreachable", "its agent has ended")
        os._exit(_FAILED)
    except (AgentError, OSError, MemoryError, RuntimeError, subprocess.CalledProcessError) as error:
        cause, fix = _explain(error).args
        say("cause", cause)
        say("fix", fix)
        os._exit(_FAILED)
    os._exit(0)  # Freeing a million entries one by one takes a second.


def _copy(given: Dict[str, str]) -> None:
    """Takes the first order from its arguments; with a watcher, more from its input."""
    settings = Settings(given)
    source, destination = (_side(name, settings, given) for name in SIDES)
    passes = Passes(source, destination, settings)
    orders = {
        "live": passes.live,
        "final": passes.final,
        "checksum": passes.checksum,
        "check": passes.check,
        "seal": passes.seal,
    }
    if given["order"] in _LOOKS and not passes.knows_earlier_pass:
        say("moved")
        return
    orders[given["order"]]()
    if settings.parks:
        passes.save()
        say("parked")
    while settings.watch and not settings.parks:
        say("done")
        order = sys.stdin.readline().strip()
        if not (order and passes.is_in_place()):
            say("moved")
            return
        orders[order]()


def _side(name: str, settings: Settings, given: Dict[str, str]) -> Side:
    root = os.getcwdb() if name == "source" else os.fsencode(settings.target)
    if root:
        side = Side(root, f"{settings.state}/{name}.listing", _left_alone(given))
        side.keeps_nfs4_acls = settings.nfs4_acls == "kept"
        side.disk_role = name if settings.kinds[name] == DISK else None
    else:
        snapshots = given["left_alone"].split()
        side = peer.side_behind([*settings.shell("call_peer"), "serve_agent", *snapshots])
    return cast(Side, Hearsay(name, side)) if name in settings.looked_out_for else side


def _left_alone(given: Dict[str, str]) -> List[str]:
    return given["left_alone"].split() + given["left_out"].splitlines()


def _serve_peer(given: Dict[str, str]) -> None:
    listing = f"{given['state']}/destination.listing"
    peer.serve(Side(os.getcwdb(), listing, _left_alone(given)), _explain)


def _fingerprint(given: Dict[str, str]) -> None:
    """A `listing` is saved by a look that reads no content, for one that must be quick to."""
    side = Side(os.getcwdb(), given["listing"], _left_alone(given))
    fingerprints.report(side, given["tool"], bool(given["content"]), given["since"])
    if given["listing"] and not given["content"]:
        side.save(b"", {})


def _probe(_given: Dict[str, str]) -> None:
    os._exit(0 if Side(os.getcwdb()).could_watch() else 1)


def _explain(error: Exception) -> AgentError:
    if isinstance(error, AgentError):
        return error
    is_starved = isinstance(error, RuntimeError) and "start new thread" in str(error)
    if isinstance(error, MemoryError) or is_starved or getattr(error, "errno", 0) == errno.ENOMEM:
        return AgentError(
            "the agent ran out of memory",
            "Give it 200 MB, or lower --parallel. Then run the command again.",
        )
    if not isinstance(error, OSError):
        return AgentError(str(error), "Remove the cause, then run the command again.")
    where = os.fsdecode(error.filename) if isinstance(error.filename, (bytes, str)) else ""
    refused = error.errno in (errno.EACCES, errno.EPERM)
    return AgentError(
        f"{where}: {error.strerror}" if where else str(error.strerror or error),
        "Copy as root: use a root login or --sudo, on an export that does not squash root."
        if refused
        else "Remove the cause, then run the command again.",
    )
