"""Reads how an app stands in the cluster right now."""
