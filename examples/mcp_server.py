"""A stand-in for your MCP server, at http://127.0.0.1:9000/mcp. It needs `pip install mcp`."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("bank", log_level="WARNING")


@server.tool()
def approve_transfer(amount: int) -> str:
    """Send money."""
    return f"Sent {amount}."


if __name__ == "__main__":
    server.run("streamable-http", port=9000)
