"""An MCP server built on the official SDK. Its rows' bodies must never reach the store."""

import json

from mcp.server import MCPServer

BODY = "ciphertext-of-a-row"
server = MCPServer("records")


@server.tool(structured_output=False)
def lookup(query: str) -> str:
    """Rows as JSON in text."""
    return json.dumps({"rows": [{"id": f"{query}_{n}", "body": BODY} for n in (1, 2)]})


@server.tool()
def structured() -> list[dict[str, int | str]]:
    """Rows as structured content."""
    return [{"id": 7, "key": "seven", "body": BODY}]


if __name__ == "__main__":
    server.run()
