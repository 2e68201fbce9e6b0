"""Calls a run off. `steps.py` has the steps in order."""
