"""The names that `--to` takes. They are apart from `provisioners/`, which help must not load."""

IMPLIED = {
    "subdir": {},
    "csi": {},
    "ganesha": {"mover": "job"},
    "class": {"mover": "job", "install": "none"},
}
"""By name: the options that it sets, unless they are given."""

NAMES = tuple(IMPLIED)
