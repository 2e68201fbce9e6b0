"""Sizes and durations, to and from the way people write them."""

import re
from decimal import Decimal

_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?)([KMGTPE]i|[mkMGTPE]|)"
)
_SCALES = {"": Decimal(1), "m": Decimal("0.001"), "k": Decimal(1000), "Ki": Decimal(1024)}
for _power, _letter in enumerate("MGTPE", start=2):
    _SCALES |= {_letter: Decimal(1000) ** _power, f"{_letter}i": Decimal(1024) ** _power}

_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([hms])\s*")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


def parse_quantity(text: object) -> int:
    """A Kubernetes quantity such as `10Gi`.

    The kubernetes package has a parser too, but importing it loads the whole API client.
    """
    match = _QUANTITY.fullmatch(str(text))
    if not match:
        raise ValueError(f"{text!r} is not a quantity such as 10Gi")
    return int(Decimal(match[1]) * _SCALES[match[2]])


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `10m` or `1h30m`. A bare number is ambiguous."""
    if not text or _DURATION_PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration such as 90s, 10m or 1h30m")
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in _DURATION_PART.findall(text))


def format_bytes(size: float | None) -> str:
    if size is None:
        return "unknown"
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.0f} {unit}" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TiB"


def format_duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 2:
        return f"{round(seconds)} s"
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def count(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def listed(names: list[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
