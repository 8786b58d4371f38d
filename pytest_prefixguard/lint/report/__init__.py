"""Findings: how they are merged, suppressed, compared with a baseline and printed."""
