"""What runs inside the script's own process."""
