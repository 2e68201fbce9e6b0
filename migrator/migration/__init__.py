"""What changes the cluster and the servers. `app_move.py` tells one app's move from top to bottom.

1. `preflight` finds what could fail later, and changes nothing.
2. `prepare` sets the PVs to Retain, deploys the provisioner and re-creates the classes.
3. `stage` makes each app's new PVs, and copies while it runs.
4. `cutover` stops one app, syncs, switches its `bindings` and starts it. A rollback is one too.
5. `finalize` deletes what a rollback would have needed.

All phases read the cluster through `live`, and change PVs and PVCs through `storage`.
"""
