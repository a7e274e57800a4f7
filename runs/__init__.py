"""Stored AgentRuns: loading, prices, queries and export."""
