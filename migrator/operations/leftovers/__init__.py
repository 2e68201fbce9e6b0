"""What lies on a server that nothing mounts: finding it, `prune` and `restore`."""
