"""Runs steps: ordering, parallelism, the lock and interrupts."""
