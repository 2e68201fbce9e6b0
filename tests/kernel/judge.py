"""Compares a folder on the server's disk with what its writers did. Uses nothing of the product."""

import ast

from tests.kernel.writer import USER
from tests.lab.trees import tree_state

LOG = "writes.log"
_LOOK = "import sys, trees; print(trees.tree_state(sys.argv[1]))"


def state_on(guest, folder):
    look = ["env", "PYTHONPATH=/shared/code", "python3", "-S", "-c", _LOOK, folder]
    return ast.literal_eval(guest.run(look).stdout)


def differences(server, folder, model):
    """Reading on the server recalls delegations, so judge only what a command has finished."""
    found = _comparable(state_on(server, folder))
    wanted = {n: e | {"owner": (USER, USER)} for n, e in _comparable(tree_state(model)).items()}
    wrong = [f"{name}: missing" for name in wanted.keys() - found.keys()]
    wrong += [f"{name}: should be gone" for name in found.keys() - wanted.keys()]
    for name in wanted.keys() & found.keys():
        if facts := [fact for fact in wanted[name] if found[name].get(fact) != wanted[name][fact]]:
            wrong.append(f"{name}: wrong {', '.join(facts)}")
    return sorted(wrong)


def lost_lines(server, folder, writer):
    acknowledged = writer.acknowledged_lines()
    present = set(server.run(["cat", f"{folder}/{writer.name}/{LOG}"]).stdout.splitlines())
    return [line for line in acknowledged if line not in present]


def _comparable(state):
    """The model was written at other times, and a copy may turn zeros into holes."""
    return {
        name: {fact: value for fact, value in entry.items() if fact not in ("mtime_ns", "sparse")}
        for name, entry in state.items()
        if not name.endswith(LOG)
    }
