"""The mover that runs rsync in Kubernetes Jobs, over NFS mounts."""
