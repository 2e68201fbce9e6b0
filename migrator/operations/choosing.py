"""--only, --exclude and --wave."""

from collections.abc import Sequence
from difflib import get_close_matches

from migrator.model.errors import UsageError
from migrator.model.plan import App, Plan
from migrator.model.units import listed


def choose_apps(
    plan: Plan, only: Sequence[str] = (), exclude: Sequence[str] = (), wave: str | None = None
) -> list[App]:
    if wave is not None and wave not in plan.waves:
        raise UsageError(
            f"The plan has no wave called {wave}.",
            f"Its waves are {', '.join(plan.waves)}."
            if plan.waves
            else "Add `waves:` to the config, and give that to `migrate plan --refresh`.",
        )
    by_word: dict[str, set[str]] = {}
    for app in plan.apps:
        for word in (app.name, app.whole, *app.claims):
            by_word.setdefault(word, set()).add(app.name)
    for word in (*only, *exclude):
        if word not in by_word:
            near = get_close_matches(word, by_word, n=1)
            raise UsageError(
                f"The plan has no app or claim called {word}."
                + (f" Did you mean {near[0]}?" if near else ""),
                "`migrate status` lists the apps.",
            )
    wanted = {name for word in only or by_word for name in by_word[word]}
    wanted -= {name for word in exclude for name in by_word[word]}
    chosen = [app for app in plan.apps if app.name in wanted]
    if only and wave and (other := next((app for app in chosen if app.wave != wave), None)):
        raise UsageError(
            f"{other.name} is in the wave {other.wave}, not in {wave}.", "Leave --wave out."
        )
    return [app for app in chosen if wave in (None, app.wave)]


def widenings(apps: list[App], only: Sequence[str]) -> list[str]:
    """Says where a claim in --only stands for more than itself."""
    return [
        f"--only {named[0]} selects all of {app.name}, which has {listed(others)} too."
        for app in apps
        if (named := [word for word in only if word in app.claims])
        and (others := [claim for claim in app.claims if claim not in only])
        and app.whole not in only
    ]
