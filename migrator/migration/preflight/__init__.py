"""Finds what could fail later. `checks.py` lists it in order."""
