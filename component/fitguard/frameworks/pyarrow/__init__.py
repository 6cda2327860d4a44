"""Arrow, which also holds the strings of pandas."""
