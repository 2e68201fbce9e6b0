"""The history's bound, against the API server."""

from tests.lab import scenes
from tests.safety.launcher import Launch


def keep_two_at_each_end():
    from migrator.state import history

    history.FIRST_KEPT = history.NEWEST_KEPT = 2


def test_it_keeps_its_first_and_its_newest_commands_unchanged(lab):
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(lab, "shop", "data")
    Launch(lab, ["plan", "--route", "adopt"]).expect(0)

    def commands_after(*reasons):
        for reason in reasons:
            apply = ["apply", "--yes", "--reason", reason]
            Launch(lab, apply, tamper=keep_two_at_each_end).expect(0)
        return Launch(lab, ["history", "-o", "json"]).expect(0).json["commands"]

    first = commands_after("a", "b")
    later = commands_after("c", "d", "e", "\x1b[2J")

    assert later[:2] == first
    assert [entry["number"] for entry in later] == [1, 2, 5, 6]
    assert len(lab.api.list("ConfigMap", "nfs-migrator", labels="nfs-migrator/topic=history")) == 4
    shown = Launch(lab, ["history"]).expect(0).stdout
    assert "2 commands dropped" in shown
    assert "Reason: \\x1b[2J" in shown
