"""The hub's home, its settings and its secrets."""
