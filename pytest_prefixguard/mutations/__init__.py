"""Mutations: changes to the clock, git and the process that a stable prefix must not notice.

They run in child processes only. The state that they change is called the *world*.
"""
