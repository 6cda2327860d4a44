"""From samples to a verdict. Nothing here reads a file or a probe."""
