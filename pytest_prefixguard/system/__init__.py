"""What differs between Linux, macOS and Windows, for every layer above."""
