"""`prefixguard run`: a pytest session of our own, whose one test guards the user's command."""
