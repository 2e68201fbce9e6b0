"""The names that `--to` takes. They are apart from `provisioners/`, which help must not load."""

NAMES = ("subdir", "csi", "ganesha", "class")
