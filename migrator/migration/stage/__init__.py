"""For each app while it runs: new PVs, and the first copy. `app_move.py` has their order."""
