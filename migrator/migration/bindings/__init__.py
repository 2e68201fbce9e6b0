"""What points an app at one side of its volumes: a claim, a pod template or a bare pod.

`binding.py` has what they share, and `sides.py` asks those of a volume, whichever they are.
"""
