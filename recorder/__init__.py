"""Recording of ACP agents: the relay, the OTLP receiver and the MCP proxy."""
