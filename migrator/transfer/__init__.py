"""Copies folders and verifies the copies."""
