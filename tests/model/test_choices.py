"""The choices that flags, the config and plans derive from the routes are a public interface."""

from typing import get_args

from migrator.model.options import ClaimRoute, FlagRoute, Target
from migrator.model.plan import Route
from migrator.provisioners.catalog import DESTINATIONS


def test_each_place_takes_the_routes_that_are_meant_for_it():
    assert get_args(FlagRoute) == ("copy", "adopt", "repoint", "auto")
    assert get_args(ClaimRoute) == ("copy", "adopt", "repoint", "auto", "skip", "empty")
    assert get_args(Route) == (
        "copy",
        "adopt",
        "repoint",
        "empty",
        "inline",
        "rebind",
        "skip",
        "blocked",
    )


def test_each_destination_can_be_named():
    assert get_args(Target) == tuple(DESTINATIONS)
