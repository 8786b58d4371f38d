"""In the user's process: start children, give them jobs, and turn their records into verdicts."""
