"""MLflow, as the script uses it."""
