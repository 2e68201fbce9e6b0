"""Changes to PVs and PVCs that several phases make."""
