"""The hub: its catalog of tools, and the one path that every call takes."""
