"""What a test sees: the fixture, the marker, their failures and the summary."""
