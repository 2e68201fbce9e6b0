"""--only and --exclude."""

from collections.abc import Sequence
from difflib import get_close_matches

from migrator.model.errors import UsageError
from migrator.model.plan import App, Plan


def choose_apps(plan: Plan, only: Sequence[str], exclude: Sequence[str]) -> list[App]:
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
    return [app for app in plan.apps if app.name in wanted]
