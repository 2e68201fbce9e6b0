"""For each app while it runs: new PVs, and the first copy. Start at `steps.py`."""
