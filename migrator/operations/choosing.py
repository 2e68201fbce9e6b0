"""--only, --exclude and --wave."""

from collections.abc import Sequence
from difflib import get_close_matches

from migrator.model.errors import UsageError
from migrator.model.plan import App, Plan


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
    by_word = {word: app.name for app in plan.apps for word in (app.name, *app.claims)}
    for word in (*only, *exclude):
        if word not in by_word:
            near = get_close_matches(word, by_word, n=1)
            raise UsageError(
                f"The plan has no app or claim called {word}."
                + (f" Did you mean {near[0]}?" if near else ""),
                "`migrate status` lists the apps.",
            )
    wanted = {by_word[word] for word in only or by_word} - {by_word[word] for word in exclude}
    chosen = [app for app in plan.apps if app.name in wanted]
    if only and wave and (other := next((app for app in chosen if app.wave != wave), None)):
        raise UsageError(
            f"{other.name} is in the wave {other.wave}, not in {wave}.", "Leave --wave out."
        )
    return [app for app in chosen if wave in (None, app.wave)]
