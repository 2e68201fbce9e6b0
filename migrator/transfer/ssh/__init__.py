"""The mover that works on the NFS servers themselves, logged in as the operator's `ssh` would."""
