"""Seeded histories in the formats of both hosts, which know their true turns and tokens."""
