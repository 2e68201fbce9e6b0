"""One app from stop to start, in either direction.

`steps.py` lists the steps of each phase, `state/phases.py` says which phase follows which, and
`driver.py` puts the two together.
"""
