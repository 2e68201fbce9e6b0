"""Ends a run, or undoes a staging. Start at `steps.py`."""
