"""What the source says of one collection: where it is filled, whether it is read, and what caps it.

This runs inside the script's process too, so it uses `ast`: libcst would cost the script time and memory.
"""
