"""Setting the hub up: its third-party servers, and its entry in AI clients' files."""
