"""What changes the world, by phase. Each phase's folder opens with `steps.py`, its steps in order.

1. `preflight` finds what could fail later, and changes nothing.
2. `prepare` sets the PVs to Retain, deploys the provisioner and re-creates the classes.
3. `stage` makes each app's new PVs, and copies while it runs.
4. `cutover` stops one app, syncs, switches its PVCs and starts it. A rollback is a cutover too.
5. `finalize` deletes what a rollback would have needed.

All phases read the cluster through `live`, and change PVs and PVCs through `storage`.
"""
