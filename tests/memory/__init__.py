"""A STAND-IN for the lab that needs no root: a cluster in memory, and servers that are folders."""
