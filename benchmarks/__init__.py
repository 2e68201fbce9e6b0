"""Measures migrate beside its baselines, in the lab. `make bench` runs them all."""
