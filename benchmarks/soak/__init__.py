"""The soak: mixed calls from many clients, while things around the hub keep breaking."""
