"""Applying change sets all-or-nothing, the journal, undo and recovery."""
