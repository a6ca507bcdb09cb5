"""Every bundled tool, on a small and a large input, through every interface."""
