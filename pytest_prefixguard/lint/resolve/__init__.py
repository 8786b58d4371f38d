"""Which file an import means, and in which order a class looks up its members."""
