"""Saving a token changes nothing else in a kubeconfig, however that is laid out."""

import pytest

from migrator.cluster.yaml_edits import with_values


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- c:\n    t: old  # é\n  z: 010\n", '- c:\n    t: "new"  # é\n  z: 010\n'),
        ("- c:\n    t: >-\n      old\n\n    u: on\n", '- c:\n    t: "new"\n\n    u: on\n'),
        ("- c:\n    t:\n    u: on\n", '- c:\n    t: "new"\n    u: on\n'),
        ("\ufeff- c:\r\n    u: on\r\n", '\ufeff- c:\r\n    t: "new"\r\n    u: on\r\n'),
        ('[{"c": {"t": "old"}}]', '[{"c": {"t": "new"}}]'),
        ('[{"c": {"u": 1}}]', '[{"c": {"t": "new", "u": 1}}]'),
        ("- c: {t: &a old}\n- *a\n", "- c:\n    t: new\n- old\n"),
    ],
    ids=["comment", "folded", "empty", "missing", "json", "missing-in-json", "anchor"],
)
def test_only_the_value_changes(before, after):
    assert with_values(before.encode(), [0, "c"], {"t": "new"}).decode() == after
