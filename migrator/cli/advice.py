"""Makes the commands that a message advises fit the command that the operator gave."""

import re
import shlex
from pathlib import Path

import click

DEFAULT_PLAN = Path("plans/migration.yaml")

_ADVISED = re.compile(r"(?<=`migrate )(\w+)")
_TAKE_A_PLAN = ("abort", "apply", "finalize", "history", "rollback", "runbook", "status", "verify")
_WRITE_A_PLAN = ("plan", "pull")
_GIVEN = "migrator.given"


def remember(**given: Path | str | None) -> None:
    """`plan`, `kubeconfig` or `context`. Kept on the root context, which outlives a failure."""
    meta = click.get_current_context().meta
    meta[_GIVEN] = meta.get(_GIVEN, {}) | {key: value for key, value in given.items() if value}


def fitted(text: str) -> str:
    """Without the plan's path and the cluster, an advised command would act on other ones."""
    context = click.get_current_context(silent=True)
    given = context.meta.get(_GIVEN, {}) if context else {}

    def complete(advised: re.Match[str]) -> str:
        words = [advised[1]]
        if text.startswith("manifests --git", advised.start()):
            plan = given.get("plan", DEFAULT_PLAN)
            return shlex.join(words + [str(plan)] * (plan != DEFAULT_PLAN))
        if advised[1] == "manifests" or text.startswith(" --help", advised.end()):
            return advised[1]
        if given.get("plan", DEFAULT_PLAN) != DEFAULT_PLAN:
            words += ["--out"] * (advised[1] in _WRITE_A_PLAN)
            words += [str(given["plan"])] * (advised[1] in (*_TAKE_A_PLAN, *_WRITE_A_PLAN))
        for option in ("kubeconfig", "context"):
            words += [f"--{option}", given[option]] if option in given else []
        return shlex.join(words)

    return _ADVISED.sub(complete, text)
