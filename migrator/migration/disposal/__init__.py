"""Whether a folder may be removed, overwritten or called needless. `judge.py` is the way in."""
