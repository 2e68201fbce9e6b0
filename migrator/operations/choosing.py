"""--only, --exclude and --wave."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from migrator.model.errors import UsageError
from migrator.model.patterns import named_by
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
        if not named_by(word, by_word):
            near = get_close_matches(word, by_word, n=1)
            raise UsageError(
                f"The plan has no app or claim called {word}."
                + (f" Did you mean {near[0]}?" if near else ""),
                "`migrate status` lists the apps.",
            )

    def apps_named(words: Iterable[str]) -> set[str]:
        return {name for word in words for key in named_by(word, by_word) for name in by_word[key]}

    wanted = apps_named(only or by_word) - apps_named(exclude)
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
        if (named := [word for word in only if named_by(word, app.claims)])
        and (others := [c for c in app.claims if not any(named_by(word, [c]) for word in only)])
        and not any(named_by(word, [app.whole]) for word in only)
    ]
