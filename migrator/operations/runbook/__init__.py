"""`runbook`: the maintenance window, written out from the plan and the steps of `apply`."""
