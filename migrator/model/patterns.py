"""Words that name apps or claims, by themselves or as shell patterns."""

from collections.abc import Collection
from fnmatch import fnmatchcase


def is_pattern(word: str) -> bool:
    return "*" in word or "?" in word


def named_by(word: str, names: Collection[str]) -> list[str]:
    if is_pattern(word):
        return sorted(name for name in names if fnmatchcase(name, word))
    return [word] if word in names else []
