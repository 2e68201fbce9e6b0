"""The agent that runs on a file server or in a pod: Python 3.6 or later, with its standard library.

It is sent with each command and installed nowhere. `main` takes the orders, `passes` tells what a
pass does, and `side` is all that can be done to one folder, here or on the other server.
"""
