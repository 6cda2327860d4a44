"""Arms a Python process. It is the one place that builds the recorder."""
