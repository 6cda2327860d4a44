"""Each module reads one kind of figure, and answers None where it cannot."""
