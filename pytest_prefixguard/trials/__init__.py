"""Runs guarded tests under mutations, in child processes.

`parent/` runs in the user's pytest process, `child/` in the children, and `protocol` is what they
send each other. The other modules are used on both sides.
"""
