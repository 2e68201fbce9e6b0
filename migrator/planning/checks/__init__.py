"""Checks of one app. Each module has a `check(app: Assessment)` that yields findings."""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType

from migrator.model.findings import Finding
from migrator.planning.assessment import Assessment


@cache
def check_modules() -> list[ModuleType]:
    return [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]


def check_app(app: Assessment) -> list[Finding]:
    if not app.volumes:
        return []
    return [finding for module in check_modules() for finding in module.check(app)]
