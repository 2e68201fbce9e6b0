"""What a run has done: its records, their state machine, and their two stores."""
