"""The reader library."""
