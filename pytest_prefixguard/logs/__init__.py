"""Recorded requests: reading them, explaining their misses, and auditing their tools."""
