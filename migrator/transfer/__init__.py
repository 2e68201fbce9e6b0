"""Copies folders and proves the copies."""
