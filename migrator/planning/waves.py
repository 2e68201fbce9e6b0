"""Puts each app in the wave that the config names for it."""

from migrator.model.errors import UsageError
from migrator.model.findings import Code, Finding
from migrator.model.options import Options
from migrator.model.patterns import is_pattern, named_by
from migrator.model.plan import App
from migrator.model.units import listed

UNASSIGNED = "unassigned"
NO_WAVE = Code("no-wave", "warning", "The config has waves, and some apps are in none.")


def assign_waves(apps: list[App], options: Options) -> tuple[list[str], list[Finding]]:
    """Sets each app's wave. Returns the waves in their order."""
    by_word = {word: app for app in apps for word in (app.name, *app.claims)}
    for app in apps:
        app.wave = None
    for wave, words in options.waves.items():
        if not words:
            raise UsageError(f"The config's wave {wave} names no app.", "Fill it, or remove it.")
        for word in words:
            if is_pattern(word):
                continue
            app = by_word[word]
            if app.wave not in (None, wave):
                raise UsageError(
                    f"The config's `waves` put the app {app.name} in both {app.wave} and {wave}.",
                    f"Name it in one: an app moves as a whole, with {listed(app.claims)}.",
                )
            app.wave = wave
    for wave, words in options.waves.items():  # A pattern takes only what has no wave yet.
        for key in (key for word in words for key in named_by(word, by_word)):
            by_word[key].wave = by_word[key].wave or wave
    left = [app for app in apps if options.waves and app.wave is None]
    for app in left:
        app.wave = UNASSIGNED
    waves = list(dict.fromkeys([*options.waves, *(UNASSIGNED for _ in left)]))
    _check_order(apps, waves)
    finding = NO_WAVE.at(
        listed([app.name for app in left]),
        f"No wave names them, so they move in the wave {UNASSIGNED}.",
        "To move them earlier, add them to `waves:` in the config.",
    )
    return waves, [finding] if left else []


def _check_order(apps: list[App], waves: list[str]) -> None:
    places = {app.name: waves.index(app.wave) for app in apps if app.wave}
    for app in apps if waves else []:
        for name in app.after:
            if places[name] > places[app.name]:
                raise UsageError(
                    f"The config's `order` has {app.name} follow {name}, which is in a later wave.",
                    "Change `order` or `waves`.",
                )
