"""The hub's graphical interface: an admin API, and the static pages that use it."""
