"""Saving training as it goes, and resuming it in a new process."""
