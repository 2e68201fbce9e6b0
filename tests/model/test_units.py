import pytest

from migrator.model.options import Options
from migrator.model.units import format_bytes, format_duration, parse_duration, parse_quantity


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1Gi", 2**30),
        ("1.5Ki", 1536),
        ("2G", 2 * 10**9),
        ("1e3", 1000),
        ("1E", 10**18),
        (7, 7),
        ("2000m", 2),
    ],
)
def test_quantities(text, value):
    assert parse_quantity(text) == value


@pytest.mark.parametrize("text", ["", ".", "1.2.3Gi", "10GB", "Gi", None])
def test_what_is_no_quantity(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(text)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("1.5m", 90), ("1h 5s", 3605)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "-5s", "5ms", "m"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


def test_figures_for_people():
    assert [format_duration(s) for s in (2.34, 95, 150, 7260)] == [
        "2.3 s",
        "95 s",
        "2 min 30 s",
        "2 h 1 min",
    ]
    assert [format_bytes(size) for size in (0, 1536, 2**40, None)] == [
        "0 B",
        "1.5 KiB",
        "1.0 TiB",
        "unknown",
    ]


def test_a_bandwidth_limit_counts_as_rsync_does():
    assert [Options(bwlimit=text).bwlimit_bytes for text in ("2", "2k", "1.5M")] == [
        2048,
        2048,
        1572864,
    ]
