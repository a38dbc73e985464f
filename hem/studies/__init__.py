"""The experiments that chapters and commands run: datasets, computing and the cache joined."""
