"""Starts the script, follows it and reports on it, from a process that never imports TensorFlow."""
