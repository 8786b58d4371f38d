"""Real git, run against repositories that we may change. The shim imports little but these."""
