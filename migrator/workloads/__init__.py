"""How each kind is stopped, paused and started, as patches."""
