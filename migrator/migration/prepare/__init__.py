"""Once for a plan: Retain, the new provisioner, the classes. Start at `steps.py`."""
