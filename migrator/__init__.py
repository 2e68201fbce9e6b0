"""Moves Kubernetes volumes off nfs-client-provisioner."""
