"""The private store, and the catch-up that fills it."""
