"""MLflow. Its client is slow to import, so each module imports it only where it is used."""
