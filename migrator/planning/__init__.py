"""Pure: a cluster snapshot and options give a plan and findings."""
