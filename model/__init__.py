"""What every layer shares: the AgentRun, text normalisation and errors."""
