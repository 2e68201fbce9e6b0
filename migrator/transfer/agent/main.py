"""The agent's roles. It starts in the volume's folder, with ROLE NAME=VALUE... as its arguments."""

import errno
import gc
import os
import signal
import subprocess
import sys
from typing import Dict

from . import fingerprints, peer
from .copier import RsyncError
from .passes import Passes
from .reporting import AgentError, say
from .settings import Settings
from .side import Side

_FAILED = 70


def main() -> None:
    gc.disable()  # Listings hold no cycles, and looking for them would stall a pass.
    signal.signal(signal.SIGIO, signal.SIG_IGN)  # Sent when someone waits for a lease of ours.
    role, *pairs = sys.argv[1:]
    roles = {"copy": _copy, "peer": _serve_peer, "fingerprint": _fingerprint, "probe": _probe}
    try:
        roles[role]({name: value for name, _, value in (pair.partition("=") for pair in pairs)})
    except RsyncError:
        os._exit(_FAILED)
    except peer.PeerLostError:
        say("unreachable", "its agent has ended")
        os._exit(_FAILED)
    except (AgentError, OSError, subprocess.CalledProcessError) as error:
        cause, fix = _explain(error).args
        say("cause", cause)
        say("fix", fix)
        os._exit(_FAILED)
    os._exit(0)  # Freeing a million entries one by one takes a second.


def _copy(given: Dict[str, str]) -> None:
    """Takes the first order from its arguments; with a watcher, more from its input."""
    settings = Settings(given)
    left_alone = given["left_alone"]
    source = Side(os.getcwdb(), f"{settings.state}/source.listing", left_alone)
    if settings.target:
        listing = f"{settings.state}/destination.listing"
        destination = Side(os.fsencode(settings.target), listing, left_alone)
    else:
        destination = peer.side_behind(
            ["sh", f"{settings.run}/program", "call_peer", "serve_agent", *left_alone.split()]
        )
    passes = Passes(source, destination, settings)
    orders = {
        "live": passes.live,
        "final": passes.final,
        "checksum": passes.checksum,
        "check": passes.check,
        "seal": passes.seal,
    }
    orders[given["order"]]()
    while settings.watch:
        say("done")
        order = sys.stdin.readline().strip()
        if not (order and passes.is_in_place()):
            say("moved")
            return
        orders[order]()


def _serve_peer(given: Dict[str, str]) -> None:
    listing = f"{given['state']}/destination.listing"
    peer.serve(Side(os.getcwdb(), listing, given["left_alone"]), _explain)


def _fingerprint(given: Dict[str, str]) -> None:
    side = Side(os.getcwdb(), left_alone=given["left_alone"])
    fingerprints.report(side, bool(given["content"]), given["since"])


def _probe(_given: Dict[str, str]) -> None:
    os._exit(0 if Side(os.getcwdb()).could_watch() else 1)


def _explain(error: Exception) -> AgentError:
    if isinstance(error, AgentError):
        return error
    if not isinstance(error, OSError):
        return AgentError(str(error), "Remove the cause, then run the command again.")
    where = os.fsdecode(error.filename) if isinstance(error.filename, (bytes, str)) else ""
    refused = error.errno in (errno.EACCES, errno.EPERM)
    return AgentError(
        f"{where}: {error.strerror}" if where else str(error.strerror or error),
        "Copy as root: use a root login or --sudo."
        if refused
        else "Remove the cause, then run the command again.",
    )
