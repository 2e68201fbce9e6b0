"""Pure: what was read of a cluster gives the findings of `doctor`, and what `rescue` binds."""
