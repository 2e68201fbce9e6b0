"""What `--to` can name. The table is apart from `provisioners/`, which help must not load."""

from typing import NamedTuple


class Declared(NamedTuple):
    where: str
    """`MODULE:CLASS` in `provisioners/`."""
    implied: tuple[tuple[str, str], ...] = ()
    """The options that it sets, unless they are given."""


ANY_CLASS = "class"
"""The one that `claim-classes` sends single claims to."""
TABLE = {
    "subdir": Declared("subdir:Subdir"),
    "csi": Declared("csi:Csi"),
    "ganesha": Declared("ganesha:Ganesha", (("mover", "job"),)),
    ANY_CLASS: Declared("any_class:AnyClass", (("mover", "job"), ("install", "none"))),
}
NAMES = tuple(TABLE)
