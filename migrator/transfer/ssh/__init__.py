"""SSH connections that behave as the operator's own `ssh` does."""
